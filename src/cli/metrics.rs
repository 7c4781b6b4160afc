//! Prometheus metrics of a live run.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder};
use tiny_http::{Header, Response, Server};

use super::note;
use crate::audit::Snapshot;
use crate::time::{Micros, SECOND, to_seconds};

const RATE_WINDOW: Micros = 5 * SECOND;
const LATENESS_BUCKETS_S: [f64; 15] =
    [0.0, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 1800.0];

pub fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "write a port or an address, such as 9464 or 127.0.0.1:9464".into())
}

pub struct Metrics {
    waiting: GaugeVec,
    oldest_overdue: GaugeVec,
    close_rate: GaugeVec,
    closed: IntCounterVec,
    lateness: HistogramVec,
    /// The current row's label, and its recent totals of closes.
    totals: Mutex<(String, VecDeque<(Micros, u64)>)>,
}

impl Metrics {
    /// Serves until the process ends.
    pub fn serve(address: SocketAddr) -> Result<Self> {
        let registry = Registry::new_custom(Some("simulate".into()), None)?;
        let gauge = |name: &str, help: &str| {
            let gauge = GaugeVec::new(Opts::new(name, help), &["row"])?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let lateness = HistogramOpts::new("lateness_seconds", "Close time minus deadline.");
        let metrics = Self {
            waiting: gauge("waiting_timers", "Timers armed and not yet fired; open orders for a scan.")?,
            oldest_overdue: gauge(
                "oldest_overdue_seconds",
                "How long the oldest open order has been overdue.",
            )?,
            close_rate: gauge("closes_per_second", "Orders closed per second, over the last five seconds.")?,
            closed: IntCounterVec::new(Opts::new("closed_total", "Orders closed."), &["row"])?,
            lateness: HistogramVec::new(lateness.buckets(LATENESS_BUCKETS_S.into()), &["row"])?,
            totals: Mutex::default(),
        };
        registry.register(Box::new(metrics.closed.clone()))?;
        registry.register(Box::new(metrics.lateness.clone()))?;

        let server =
            Server::http(address).map_err(|error| anyhow!("cannot serve metrics at {address}: {error}"))?;
        note(&format!("metrics: http://{}/metrics", server.server_addr()));
        let kind = Header::from_bytes("Content-Type", prometheus::TEXT_FORMAT).expect("the header is ASCII");
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let text = TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default();
                request.respond(Response::from_string(text).with_header(kind.clone())).ok();
            }
        });
        Ok(metrics)
    }

    pub fn update(&self, label: &str, snapshot: &Snapshot) {
        let (current, totals) = &mut *self.totals.lock().expect("no thread panicked while holding it");
        if current != label {
            // An ended row's gauges would otherwise stand at their last values.
            [&self.waiting, &self.oldest_overdue, &self.close_rate].into_iter().for_each(GaugeVec::reset);
            (*current, *totals) = (label.into(), VecDeque::new());
        }
        let row = &[label];
        self.waiting.with_label_values(row).set(snapshot.waiting as f64);
        self.oldest_overdue.with_label_values(row).set(to_seconds(snapshot.oldest_overdue));
        let (closed, lateness) = (self.closed.with_label_values(row), self.lateness.with_label_values(row));
        closed.inc_by(snapshot.closes.len() as u64);
        snapshot.closes.iter().for_each(|&late| lateness.observe(to_seconds(late)));

        totals.retain(|&(at, _)| at >= snapshot.at - RATE_WINDOW);
        totals.push_back((snapshot.at, closed.get()));
        let (since, before) = totals[0];
        let rate = (closed.get() - before) as f64 / to_seconds((snapshot.at - since).max(1));
        self.close_rate.with_label_values(row).set(rate);
    }
}
