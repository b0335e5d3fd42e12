//! A tokio service that awaits parallel work under a deadline.
//!
//! Each line that a client sends is a number, and the reply counts the primes below it. A request
//! that takes too long is refused, and its work stops, but what it began is still written to the
//! audit log. The example is its own client.
//!
//! ```text
//! cargo run --release --example deadline_service
//! ```

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use forkweave::{Cancelled, ForkJoinPool, checkpoint, par, shielded};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const TIME_LIMIT: Duration = Duration::from_millis(250);

fn main() -> Result<()> {
    let pool = Arc::new(ForkJoinPool::builder().build()?);
    // One thread serves every connection, since it never computes.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // The pool is dropped last, which waits for the audit records that are still being written.
    runtime.block_on(run(Arc::clone(&pool)))
}

async fn run(pool: Arc<ForkJoinPool>) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            tokio::spawn(serve(Arc::clone(&pool), connection));
        }
    });

    let (replies, mut requests) = client.split();
    let mut replies = BufReader::new(replies).lines();
    for request in ["10000", "4000000000", "many", "100"] {
        requests
            .write_all(format!("{request}\n").as_bytes())
            .await?;
        let reply = replies.next_line().await?.context("the service hung up")?;
        println!("{request}: {reply}");
    }
    Ok(())
}

async fn serve(pool: Arc<ForkJoinPool>, mut connection: TcpStream) -> Result<()> {
    let (requests, mut replies) = connection.split();
    let mut requests = BufReader::new(requests).lines();
    while let Some(request) = requests.next_line().await? {
        let reply = match answer(&pool, &request).await {
            Ok(count) => format!("{count} primes\n"),
            Err(error) => format!("error: {error:#}\n"),
        };
        replies.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

async fn answer(pool: &ForkJoinPool, request: &str) -> Result<usize> {
    let limit = request.trim().parse().context("expected a number")?;
    let task = pool.spawn(move || {
        let count = count_primes(limit);
        // Without the shield, the record of a cancelled request would be cancelled too.
        shielded(|| forkweave::spawn(move || audit(limit, count)));
        count
    });
    // The timeout gives up by dropping the handle, which would otherwise leave the task running.
    let task = task.cancel_on_drop();
    Ok(timeout(TIME_LIMIT, task).await.context("out of time")???)
}

/// Stands for a slow write, by code that honours cancellation.
fn audit(limit: usize, count: Result<usize, Cancelled>) -> Result<(), Cancelled> {
    checkpoint()?;
    eprintln!("audit: primes below {limit}: {count:?}");
    Ok(())
}

fn count_primes(limit: usize) -> Result<usize, Cancelled> {
    let count = |n| checkpoint().map(|()| usize::from(is_prime(n)));
    par::try_map_reduce(0..limit, || 0, count, |a, b| a + b)
}

fn is_prime(n: usize) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}
