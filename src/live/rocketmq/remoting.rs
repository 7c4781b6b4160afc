//! RocketMQ's own wire protocol: numbered requests with a JSON header, many in flight on one connection.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::channel::{mpsc, oneshot};
use futures::{SinkExt, StreamExt};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::ports::{Error, Result};
use crate::scenario::Server;

/// The broker's number for release 4.9.8, so that brokers of both series take us for one of theirs.
const CLIENT_VERSION: u32 = 409;
const IS_RESPONSE: u32 = 1;

pub fn failure(cause: impl ToString) -> Error {
    Error::new(Server::Rocketmq, cause)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub code: i32,
    opaque: u32,
    flag: u32,
    remark: Option<String>,
    #[serde(default)]
    ext_fields: BTreeMap<String, String>,
    #[serde(skip)]
    pub body: Bytes,
}

impl Response {
    fn decode(mut frame: BytesMut) -> Option<Self> {
        let header_length = frame.try_get_u32().ok()? as usize;
        let response = serde_json::from_slice(frame.get(..header_length)?).ok()?;
        Some(Self { body: frame.split_off(header_length).freeze(), ..response })
    }

    pub fn success(self) -> Result<Self> {
        if self.code == 0 {
            Ok(self)
        } else {
            Err(failure(format!("code {}: {}", self.code, self.remark.unwrap_or_default())))
        }
    }

    pub fn number(&self, field: &str) -> Result<u64> {
        self.ext_fields
            .get(field)
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| failure(format!("the reply has no {field}")))
    }
}

type Pending = RefCell<Option<FxHashMap<u32, oneshot::Sender<Response>>>>;

/// Dropping it closes the connection, once what was asked has been written.
pub struct Remoting {
    requests: mpsc::UnboundedSender<Bytes>,
    /// `None` once the connection has ended.
    pending: Rc<Pending>,
    last_opaque: Cell<u32>,
}

impl Remoting {
    pub async fn open(address: &str) -> Result<Self> {
        let socket = TcpStream::connect(address).await.map_err(failure)?;
        socket.set_nodelay(true).map_err(failure)?;
        let (mut sink, mut frames) = Framed::new(socket, LengthDelimitedCodec::new()).split();
        let ((requests, queued), pending) =
            (mpsc::unbounded(), Rc::new(Pending::new(Some(FxHashMap::default()))));
        let waiting = pending.clone();
        tokio::task::spawn_local(async move {
            let read = async {
                while let Some(response) = frames.next().await.and_then(|frame| Response::decode(frame.ok()?))
                {
                    let asker = waiting
                        .borrow_mut()
                        .as_mut()
                        .filter(|_| response.flag & IS_RESPONSE != 0)
                        .and_then(|all| all.remove(&response.opaque));
                    asker.map(|asker| asker.send(response));
                }
            };
            let mut queued = queued.map(Ok);
            tokio::select! {
                () = read => {}
                _ = sink.send_all(&mut queued) => {}
            }
            waiting.take();
        });
        Ok(Self { requests, pending, last_opaque: Cell::new(0) })
    }

    /// The request is on its way before the future is awaited. Every field's value is text.
    pub fn ask(
        &self,
        code: u16,
        fields: &Value,
        body: &[u8],
    ) -> impl Future<Output = Result<Response>> + use<> {
        self.last_opaque.update(|opaque| (opaque + 1) % (1 << 31));
        let (opaque, (asker, response)) = (self.last_opaque.get(), oneshot::channel());
        let header = json!({ "code": code, "language": "OTHER", "version": CLIENT_VERSION, "opaque": opaque, "flag": 0, "extFields": fields }).to_string();
        if let Some(pending) = self.pending.borrow_mut().as_mut() {
            pending.insert(opaque, asker);
            self.requests
                .unbounded_send(
                    [&(header.len() as u32).to_be_bytes(), header.as_bytes(), body].concat().into(),
                )
                .ok();
        }
        async { response.await.map_err(|_| failure("the connection was closed")) }
    }
}
