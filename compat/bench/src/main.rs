//! One rayon program, built with and without the patch. `.ci/rayon-suite bench` builds and runs it.
//!
//! `bench PATCHED STOCK [OPTION]... [FILTER]...` starts the two builds and takes samples from them in
//! turn. As `bench --serve WORKLOAD`, each reads numbers of runs, and answers in nanoseconds.

#[path = "../../../benches/harness/contender.rs"]
#[allow(dead_code)]
mod contender;
#[path = "../../../benches/harness/interleave.rs"]
#[allow(dead_code)]
mod interleave;
#[path = "../../../benches/harness/neighbour.rs"]
mod neighbour;
#[path = "../../../benches/harness/options.rs"]
#[allow(dead_code)]
mod options;
#[path = "../../../benches/harness/table.rs"]
#[allow(dead_code)]
mod table;
mod workloads;

use std::env;
use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::time::Duration;

use contender::Contender;
use neighbour::Neighbour;
use options::Options;
use table::{Table, Unit};
use workloads::WORKLOADS;

const FORKWEAVE: &str = "patched";
const SEQUENTIAL: &str = "sequential";
/// How many processes each build's samples come from. One alone may be unlucky in its memory.
const PROCESSES: usize = 3;

fn main() -> ExitCode {
    Neighbour::act_if_asked();
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [mode, name] if mode == "--serve" => serve(name),
        [patched, stock, options @ ..] => {
            compare(patched, stock, &Options::parse(options.to_vec()))
        }
        _ => {
            eprintln!("usage: bench PATCHED STOCK [--quick] [--loaded] [FILTER]...");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn compare(patched: &str, stock: &str, options: &Options) {
    let _load = options.loaded.then(Neighbour::on_every_core);
    let effort = options.effort();
    let mut table = Table::default();
    for &(name, _) in WORKLOADS
        .iter()
        .filter(|(name, _)| options.selects_workload(name))
    {
        let contenders = [(FORKWEAVE, patched), ("stock", stock)].map(|(label, program)| {
            let mut servers = [(); PROCESSES].map(|()| Server::start(program, name));
            Contender::timed(label, move |runs| {
                servers.rotate_left(1);
                servers[0].time(runs)
            })
        });
        table.push(name, Unit::Seconds, interleave::medians(contenders, effort));
    }
    print!("{table}");
}

fn serve(name: &str) {
    let found = WORKLOADS.iter().find(|(known, _)| *known == name);
    let mut workload = found.expect("a known workload").1();
    for request in stdin().lines() {
        let runs = request.expect("a request is text").parse();
        println!("{}", workload(runs.expect("a count")).as_nanos());
    }
}

struct Server {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    /// Returns once the workload has been prepared and has run once.
    fn start(program: &str, workload: &str) -> Self {
        let mut process = Command::new(program)
            .args(["--serve", workload])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut server = Self { process, answers };
        server.time(1);
        server
    }

    fn time(&mut self, runs: u64) -> Duration {
        let requests = self.process.stdin.as_mut().expect("it is piped");
        writeln!(requests, "{runs}").expect("the server is running");
        let mut answer = String::new();
        self.answers
            .read_line(&mut answer)
            .expect("an answer is text");
        Duration::from_nanos(answer.trim().parse().expect("the workload ended"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        self.process.wait().expect("the server was started");
    }
}
