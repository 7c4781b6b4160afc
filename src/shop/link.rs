//! One shared connection, opened again after it fails.

use std::rc::Rc;

use tokio::sync::Mutex;

use crate::ports::Result;

pub struct Link<T: ?Sized>(Mutex<Option<Rc<T>>>);

impl<T: ?Sized> Default for Link<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: ?Sized> Link<T> {
    pub async fn run<R>(
        &self,
        connect: impl AsyncFnOnce() -> Result<Rc<T>>,
        work: impl AsyncFnOnce(&T) -> Result<R>,
    ) -> Result<R> {
        let connection = match &mut *self.0.lock().await {
            Some(connection) => connection.clone(),
            empty => empty.insert(connect().await?).clone(),
        };
        let outcome = work(&connection).await;
        if outcome.is_err() {
            // Another request may have replaced it already.
            self.0.lock().await.take_if(|current| Rc::ptr_eq(current, &connection));
        }
        outcome
    }
}
