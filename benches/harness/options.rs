//! The command line of a run that prints tables.

use std::process;

use super::interleave::Effort;

const USAGE: &str = "[--quick] [--loaded] [--peer=NAME]... [FILTER]...";

#[derive(Default)]
pub struct Options {
    quick: bool,
    /// Whether to measure beside four busy threads for each core.
    pub loaded: bool,
    peers: Vec<String>,
    filters: Vec<String>,
}

impl Options {
    /// Exits with the usage if an option is unknown.
    pub fn parse(arguments: impl IntoIterator<Item = String>) -> Self {
        let mut options = Self::default();
        for argument in arguments {
            match argument.as_str() {
                // Cargo passes `--bench` to every benchmark.
                "--table" | "--bench" => {}
                "--quick" => options.quick = true,
                "--loaded" => options.loaded = true,
                option if let Some(peer) = option.strip_prefix("--peer=") => {
                    options.peers.push(peer.to_owned());
                }
                option if option.starts_with('-') => {
                    eprintln!("unknown option {option}; choose from {USAGE}");
                    process::exit(2);
                }
                filter => options.filters.push(filter.trim().to_lowercase()),
            }
        }
        options
    }

    pub fn effort(&self) -> Effort {
        match (self.loaded, self.quick) {
            (false, false) => Effort::FULL,
            (false, true) => Effort::QUICK,
            (true, false) => Effort::LOADED,
            (true, true) => Effort::LOADED_QUICK,
        }
    }

    pub fn selects_workload(&self, id: &str) -> bool {
        let id = id.to_lowercase();
        self.filters.is_empty() || self.filters.iter().any(|filter| id.contains(filter))
    }

    pub fn selects_peer(&self, name: &str) -> bool {
        self.peers.is_empty() || self.peers.iter().any(|peer| peer == name)
    }
}
