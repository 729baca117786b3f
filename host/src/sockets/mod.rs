//! Connections to brokers, on tokio: what `protocol` sends its requests over on a host.

mod connection;
mod framing;
mod given;
mod handshake;
mod options;
mod sasl;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use crate::protocol::{Address, Connection, Network};
pub use given::Given;
pub use options::Options;
pub use sasl::Bearer;

pub struct Sockets {
    executor: Handle,
    options: Arc<Options>,
}

impl Sockets {
    /// Its threads are apart from the API's, so that neither can hold up the other. They last as long as the process.
    pub fn start(options: Options) -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism()?.get();
        let executor = Builder::new_multi_thread()
            .worker_threads(cores.div_ceil(4).min(8))
            // These compress, unpack, and look up names.
            .max_blocking_threads((2 * cores).max(16))
            .thread_name("kafka-io")
            .enable_all()
            .build()?;
        Ok(Self { executor: Box::leak(Box::new(executor)).handle().clone(), options: Arc::new(options) })
    }
}

impl Network for Sockets {
    fn connection(&self, address: &Address) -> Arc<dyn Connection> {
        let (connection, serve) = connection::open(address.clone(), self.options.clone());
        self.executor.spawn(serve);
        Arc::new(connection)
    }

    fn after(&self, pause: Duration, work: Box<dyn FnOnce() + Send>) {
        self.executor.spawn(async move {
            tokio::time::sleep(pause).await;
            work();
        });
    }
}
