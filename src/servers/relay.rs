//! A TCP relay on loopback, whose connections can be cut.

use std::io;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// After a cut, what the client had already sent gets this long to be passed on.
const LAST_WORDS: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Default)]
struct Line {
    cuts: u32,
    breaks: u32,
}

pub struct Relay {
    pub port: u16,
    line: watch::Sender<Line>,
}

impl Relay {
    /// Serves until the runtime ends.
    pub async fn start(upstream: String) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, (line, watched)) = (listener.local_addr()?.port(), watch::channel(Line::default()));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let Line { cuts, breaks } = *watched.borrow();
                if cuts == 0 {
                    tokio::spawn(carry(client, upstream.clone(), watched.clone(), breaks));
                }
            }
        });
        Ok(Self { port, line })
    }

    pub fn set_cut(&self, cut: bool) {
        self.line.send_modify(|line| match cut {
            true => *line = Line { cuts: line.cuts + 1, breaks: line.breaks + 1 },
            false => line.cuts -= 1,
        });
    }
}

async fn carry(
    mut client: TcpStream,
    upstream: String,
    mut line: watch::Receiver<Line>,
    breaks: u32,
) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let mut requests = pin!(tokio::io::copy(&mut from_client, &mut to_server));
    tokio::select! {
        biased;
        _ = line.wait_for(|line| line.breaks != breaks) => {}
        _ = &mut requests => return Ok(()),
        _ = tokio::io::copy(&mut from_server, &mut to_client) => return Ok(()),
    }
    tokio::time::timeout(LAST_WORDS, requests).await?.map(drop)
}
