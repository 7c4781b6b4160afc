//! TLS URLs, against real servers behind a TLS terminator with a certificate of the test's own.

use std::sync::Arc;

use libtest_mimic::Trial;
use ordersim::live::{Endpoint, block_on};
use ordersim::scenario::Product;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::command::{Finished, Workspace};
use crate::conformance::private_server;
use crate::live::UsersServers;
use crate::{DB, MYSQL, Need, RABBITMQ, REDIS, trials};

pub fn all() -> Vec<Trial> {
    trials![certificates_are_checked: [DB, REDIS, RABBITMQ, Need::Time], mysql_speaks_tls: [MYSQL, Need::Time]]
}

/// Returns the flag and URL that reach the server through it.
async fn terminate(endpoint: Endpoint, acceptor: TlsAcceptor) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = endpoint.url().replace(&endpoint.address(), &listener.local_addr().unwrap().to_string());
    let url = url
        .replace("redis:", "rediss:")
        .replace("amqp:", "amqps:")
        .replace("sslmode=disable", "sslmode=verify-full");
    let (flag, address, asks_first) =
        (endpoint.server.url_flag(), endpoint.address(), endpoint.product == Product::Postgres);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (acceptor, address) = (acceptor.clone(), address.clone());
            tokio::spawn(async move {
                if asks_first {
                    client.read_u64().await?;
                    client.write_u8(b'S').await?;
                }
                client.set_nodelay(true)?;
                copy_bidirectional(
                    &mut acceptor.accept(client).await?,
                    &mut TcpStream::connect(address).await?,
                )
                .await
            });
        }
    });
    format!("{flag} '{url}' ")
}

#[expect(deprecated, reason = "ring is the provider that the product is built with")]
fn certificates_are_checked() {
    let (servers, workspace, runtime) =
        (UsersServers::start(), Workspace::new(), tokio::runtime::Runtime::new().unwrap());
    let [ours, another] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    workspace.write("ours.pem", ours.cert.pem()).write("another.pem", another.cert.pem());
    let key = PrivateKeyDer::Pkcs8(ours.signing_key.serialize_der().into());
    let config =
        ServerConfig::builder_with_provider(Arc::new(tokio_rustls::rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![ours.cert.der().clone()], key)
            .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let flags: String = servers
        .0
        .iter()
        .map(|endpoint| runtime.block_on(terminate(endpoint.clone(), acceptor.clone())))
        .collect();

    let trusting = |roots: &str, arguments: &str| {
        let mut command = workspace.command(&format!("{arguments} {flags}"));
        Finished::from(command.env("SSL_CERT_FILE", roots).env_remove("SSL_CERT_DIR").output().unwrap())
    };
    trusting("ours.pem", "--live --strategy dlx,redis-zset --qps 100 --duration 1s --timeout 1s").exits(0);
    assert_eq!(trusting("another.pem", "servers").exits(1).stdout.matches("unreachable").count(), 3);
}

fn mysql_speaks_tls() {
    let db = block_on(async { Ok(private_server(Product::Mysql, false).await) }).unwrap();
    let url = db.url().replace("disabled", "required");
    Workspace::new()
        .run(&format!("--live --strategy delay-queue --qps 100 --duration 1s --timeout 1s --db-url '{url}'"))
        .exits(0);
}
