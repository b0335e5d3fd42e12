//! An HTTP server that answers 503 when it is saturated, and shuts down gracefully.
//!
//! It has 25 core threads, 200 at most, and a queue of 100, so it holds 300 requests. The example is
//! its own client: it sends 350 at once, and stops the server while they are in flight.
//!
//! ```text
//! cargo run --release --example http_server
//! ```

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use forkweave::executor::Executor;

const REQUESTS: usize = 350;
const BACKEND_LATENCY: Duration = Duration::from_millis(500);
/// How long a client may take to send its request. A refusal is sent from the accept loop, which
/// cannot spare as much.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_WHEN_REFUSING: Duration = Duration::from_millis(100);

fn main() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let server = thread::spawn(move || serve(listener.incoming().take(REQUESTS)));

    let clients = Vec::from_iter((0..REQUESTS).map(|_| send_request(address)));
    let mut statuses = BTreeMap::<String, usize>::new();
    for client in clients {
        let status = BufReader::new(client?).lines().next().transpose()?;
        *statuses.entry(status.unwrap_or_default()).or_default() += 1;
    }
    server.join().expect("the server does not panic")?;
    for (status, count) in statuses {
        println!("{count:>4} x {status}");
    }
    Ok(())
}

/// Serves `connections` until they end, and then finishes the requests that it has accepted.
fn serve(connections: impl Iterator<Item = io::Result<TcpStream>>) -> Result<()> {
    let pool = Executor::builder()
        .core_threads(25)
        .max_threads(200)
        .queue_capacity(100)
        .name("http")
        .on_backlog(|event| println!("backlog: {event:?}"))
        .build()?;

    for connection in connections {
        let connection = Arc::new(connection?);
        let for_worker = Arc::clone(&connection);
        let handle = move || {
            thread::sleep(BACKEND_LATENCY);
            respond(&for_worker, "200 OK", PATIENCE);
        };
        if pool.execute(handle).is_err() {
            respond(
                &connection,
                "503 Service Unavailable",
                PATIENCE_WHEN_REFUSING,
            );
        }
    }

    pool.shutdown();
    let stats = pool.stats();
    println!(
        "stopping with {} active and {} queued",
        stats.active, stats.queue_depth
    );
    ensure!(
        pool.await_termination(Duration::from_secs(30)),
        "requests are still running"
    );
    Ok(())
}

fn respond(mut connection: &TcpStream, status: &str, patience: Duration) {
    let mut exchange = || {
        // Closing a connection with its request unread would reset it.
        connection.set_read_timeout(Some(patience))?;
        let mut lines = BufReader::new(connection).lines();
        while lines
            .next()
            .transpose()?
            .is_some_and(|line| !line.is_empty())
        {}
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        connection.write_all(head.as_bytes())
    };
    if let Err(error) = exchange() {
        eprintln!("lost a client: {error}");
    }
}

fn send_request(address: SocketAddr) -> io::Result<TcpStream> {
    let mut connection = TcpStream::connect(address)?;
    connection.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    // Keeps the listener's own small backlog from overflowing.
    thread::sleep(Duration::from_micros(200));
    Ok(connection)
}
