//! A user's own service, seen from outside: its API, and optionally its database.

mod aim;
mod check;
mod client;
mod reply;
mod request;
mod service;
mod sql;
mod template;

pub use aim::{Aim, Shot};
pub use check::check;
pub use client::Failure;
pub use service::{Seen, Service};
pub use sql::Sql;
pub use template::Values;
