//! A tokio service that awaits parallel work under a deadline.
//!
//! Each line that a client sends is a number, and the reply counts the primes below it. A request
//! that takes too long is refused, and its work stops. The example is its own client.
//!
//! ```text
//! cargo run --release --example deadline_service
//! ```

use std::time::Duration;

use anyhow::{Context, Result};
use forkweave::{CancelToken, Cancelled, checkpoint, par};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const TIME_LIMIT: Duration = Duration::from_millis(250);

// One thread serves every connection, since it never computes.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            tokio::spawn(serve(connection));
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

async fn serve(mut connection: TcpStream) -> Result<()> {
    let (requests, mut replies) = connection.split();
    let mut requests = BufReader::new(requests).lines();
    while let Some(request) = requests.next_line().await? {
        let reply = match answer(&request).await {
            Ok(count) => format!("{count} primes\n"),
            Err(error) => format!("error: {error:#}\n"),
        };
        replies.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

async fn answer(request: &str) -> Result<usize> {
    let limit = request.trim().parse().context("expected a number")?;
    // The task inherits the deadline, which covers its time in the queue too.
    let token = CancelToken::with_timeout(TIME_LIMIT);
    let task = token.run(|| forkweave::spawn(move || count_primes(limit)));
    task.await?.context("out of time")
}

fn count_primes(limit: usize) -> Result<usize, Cancelled> {
    let count = |n| checkpoint().map(|()| usize::from(is_prime(n)));
    par::try_map_reduce(0..limit, || 0, count, |a, b| a + b)
}

fn is_prime(n: usize) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}
