//! Whether a model server runs, and whether each side's line to it is whole.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, select};

use crate::ports::{Error, Result, Role, Signal};
use crate::scenario::Server;

pub struct Host {
    server: Server,
    paused: Cell<bool>,
    down: Cell<bool>,
    lines: [Line; 2],
    changed: Signal,
}

#[derive(Default)]
struct Line {
    cuts: Cell<u32>,
    /// Connections made before the latest break are dead.
    breaks: Cell<u32>,
}

impl Host {
    pub fn new(server: Server) -> Rc<Self> {
        Rc::new(Self {
            server,
            paused: Cell::new(false),
            down: Cell::new(false),
            lines: Default::default(),
            changed: Signal::default(),
        })
    }

    pub fn set_down(&self, down: bool) {
        self.down.set(down);
        self.lines.iter().for_each(|line| line.breaks.update(|count| count + u32::from(down)));
        self.changed.notify();
    }

    pub fn set_paused(&self, paused: bool) {
        self.paused.set(paused);
        self.changed.notify();
    }

    pub fn set_cut(&self, role: Role, cut: bool) {
        let line = &self.lines[role as usize];
        line.cuts.update(|count| if cut { count + 1 } else { count - 1 });
        line.breaks.update(|count| count + u32::from(cut));
        self.changed.notify();
    }

    /// For the server's own background work.
    pub async fn running(&self) {
        self.changed.until(|| !self.paused.get() && !self.down.get()).await;
    }

    pub async fn connect(self: &Rc<Self>, role: Role) -> Result<Wire> {
        let line = &self.lines[role as usize];
        if self.down.get() || line.cuts.get() > 0 {
            return Err(Error::new(self.server, "connection refused"));
        }
        let wire = Wire { host: self.clone(), role, breaks: line.breaks.get() };
        wire.ready().await.map(|()| wire)
    }
}

/// One connection.
#[derive(Clone)]
pub struct Wire {
    host: Rc<Host>,
    role: Role,
    breaks: u32,
}

impl Wire {
    fn is_broken(&self) -> bool {
        self.host.lines[self.role as usize].breaks.get() != self.breaks
    }

    fn reset(&self) -> Error {
        Error::new(self.host.server, "connection reset")
    }

    /// Waits out a pause.
    pub fn ready(&self) -> impl Future<Output = Result<()>> {
        self.host.changed.wait_for(|| match self.is_broken() {
            true => Some(Err(self.reset())),
            false => (!self.host.paused.get()).then_some(Ok(())),
        })
    }

    /// A request that was sent is carried out, even if its reply is then lost.
    pub async fn ask<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        self.ready().await?;
        let reply = request.await;
        self.ready().await.map(|()| reply)
    }

    /// Waits for something that may never come, unless the connection breaks first.
    pub async fn listen<T>(&self, event: impl Future<Output = T>) -> Result<T> {
        match select(pin!(self.ask(event)), pin!(self.host.changed.until(|| self.is_broken()))).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(self.reset()),
        }
    }
}
