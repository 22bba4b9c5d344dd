//! Times primula and its peers on the same problems. Start it with `tests/bench/cpu`.
//!
//! Each library has a process of its own, which is stopped while another is timed, because idle
//! threads spin. They take turns at short bursts; a library's time is that of its best run.

#![allow(unsafe_code)]

mod cases;
#[allow(dead_code, reason = "only gemm is timed")]
#[path = "../../cblas/src/lib.rs"]
mod cblas;
mod cores;
#[path = "../../tests/peers/mod.rs"]
mod peers;
#[path = "../../tests/support/mod.rs"]
mod support;
mod worker;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio, exit};

const USAGE: &str = "\
usage: tests/bench/cpu [OPTION...] [TABLE...]
  TABLE            suite, wider, square, sgemm, sgemm-wider, small or spmv; all by default
  --threads LIST   the core counts, 1,2 by default
  --rounds N       the bursts of each library, 15 by default
  --only TEXT      only the cases whose name holds TEXT
  --problem TEXT   this problem string in place of a table's cases
  --json FILE      also write the results there
example: tests/bench/cpu suite --threads 1 --only BERT";

/// A table's name, its cases, and its peers. The ratio is to the fastest of those that count.
struct Table(
    &'static str,
    fn() -> Vec<cases::Named>,
    &'static [(&'static str, bool)],
);

const TABLES: [Table; 7] = [
    Table("suite", cases::suite, &[("oneDNN", true)]),
    Table("wider", cases::wider, &[("oneDNN", true)]),
    Table("square", cases::square, &[("oneDNN", true)]),
    Table(
        "sgemm",
        cases::sgemm,
        &[("oneDNN", true), ("OpenBLAS", true), ("MKL", false)],
    ),
    Table(
        "sgemm-wider",
        cases::sgemm_wider,
        &[("oneDNN", true), ("OpenBLAS", true)],
    ),
    Table("small", cases::small, &[("OpenBLAS", true)]),
    Table("spmv", cases::spmv, &[("MKL", true)]),
];

#[derive(Default)]
struct Options {
    tables: Vec<String>,
    threads: Vec<usize>,
    rounds: usize,
    only: String,
    problems: Vec<String>,
    json: Option<String>,
}

impl Options {
    fn parse(mut words: impl Iterator<Item = String>) -> Option<Self> {
        let mut options = Self {
            threads: vec![1, 2],
            rounds: 15,
            ..Self::default()
        };
        let positive = |text: &str| text.parse().ok().filter(|&number: &usize| number > 0);
        while let Some(word) = words.next() {
            match &*word {
                "--bench" => {}
                "--threads" => {
                    options.threads = words
                        .next()?
                        .split(',')
                        .map(positive)
                        .collect::<Option<_>>()?
                }
                "--rounds" => options.rounds = positive(&words.next()?)?,
                "--only" => options.only = words.next()?,
                "--problem" => options.problems.push(words.next()?),
                "--json" => options.json = Some(words.next()?),
                _ => options
                    .tables
                    .push(TABLES.iter().find(|table| table.0 == word)?.0.to_owned()),
            }
        }
        if options.tables.is_empty() && !options.problems.is_empty() {
            options.tables.push("suite".to_owned());
        }
        Some(options)
    }
}

struct Worker(Child, BufReader<ChildStdout>);

impl Worker {
    fn start(table: &str, library: &str, threads: usize) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--worker", table, library])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command.envs(
            ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
                .map(|name| (name, threads.to_string())),
        );
        // SAFETY: the closure makes system calls only, which are allowed after a fork.
        unsafe {
            let allowed = cores::allowed();
            assert!(
                allowed.len() >= threads,
                "there are only {} cores",
                allowed.len()
            );
            command.pre_exec(move || {
                cores::confine(0, &allowed[..threads]);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn ask(&mut self, line: &str) -> String {
        let (id, mut answer) = (self.0.id() as i32, String::new());
        // SAFETY: the process is our child, and has not been waited for.
        let signal = |signal| unsafe { libc::kill(id, signal) };
        signal(libc::SIGCONT);
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert!(
            self.1.read_line(&mut answer).unwrap() > 0,
            "a worker failed on `{line:.200}`"
        );
        signal(libc::SIGSTOP);
        answer.trim_end().to_owned()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Prints one table, and gives it as JSON.
fn measure(
    Table(table, cases, peers): &Table,
    threads: usize,
    options: &Options,
) -> Option<String> {
    let given = options
        .problems
        .iter()
        .map(|problem| (problem.clone(), problem.clone()));
    let mut cases = if options.problems.is_empty() {
        cases()
    } else {
        given.collect()
    };
    cases.retain(|case| case.0.contains(&options.only));
    cases.first()?;
    let libraries: Vec<&str> = ["primula"]
        .into_iter()
        .chain(peers.iter().map(|peer| peer.0))
        .collect();
    let mut workers: Vec<Worker> = libraries
        .iter()
        .map(|library| Worker::start(table, library, threads))
        .collect();
    let heads: String = libraries
        .iter()
        .map(|library| format!("{library:>10}"))
        .collect();
    println!(
        "\n{:<52}{heads}  ratio",
        format!("{table} on {threads} core(s), in µs")
    );
    let (mut ratios, mut rows) = (Vec::new(), Vec::new());
    for (name, problem) in &cases {
        let implementations: Vec<String> = workers
            .iter_mut()
            .map(|worker| worker.ask(problem))
            .collect();
        if let Some(i) = implementations
            .iter()
            .position(|answer| answer.starts_with(worker::DECLINES))
        {
            println!("{name:<52.52}  {} {}", libraries[i], implementations[i]);
            continue;
        }
        let mut times = vec![f64::INFINITY; workers.len()];
        for _ in 0..options.rounds {
            for (time, worker) in times.iter_mut().zip(&mut workers) {
                *time = time.min(worker.ask("time").parse().unwrap());
            }
        }
        let counted = times[1..].iter().zip(*peers).filter(|(_, peer)| peer.1);
        let ratio = counted.fold(f64::INFINITY, |best, (&time, _)| best.min(time)) / times[0];
        let columns: String = times
            .iter()
            .map(|time| format!("{:>10.3}", time * 1e6))
            .collect();
        println!("{name:<52.52}{columns}{ratio:>7.2}");
        let results = (0..times.len()).map(|i| {
            format!(
                r#"{{"library": "{}", "implementation": {:?}, "seconds": {:e}}}"#,
                libraries[i], implementations[i], times[i]
            )
        });
        rows.push(format!(
            r#"{{"name": {name:?}, "ratio": {ratio:.4}, "results": [{}]}}"#,
            results.collect::<Vec<_>>().join(", ")
        ));
        ratios.push(ratio);
    }
    ratios.first()?;
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.into_iter().fold(f64::INFINITY, f64::min);
    println!(
        "geometric mean {mean:.3}, least {least:.2}, in {} of {} cases",
        rows.len(),
        cases.len()
    );
    let rows = rows.join(",\n  ");
    Some(format!(
        r#"{{"table": "{table}", "threads": {threads}, "geometric_mean": {mean:.4}, "least": {least:.4}, "cases": [{rows}]}}"#
    ))
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--worker", table, library] => return worker::serve(table, library),
        words if words.contains(&"--help") => return println!("{USAGE}"),
        _ => {}
    }
    let Some(options) = Options::parse(words.into_iter()) else {
        eprintln!("{USAGE}");
        exit(2);
    };
    let mut results = Vec::new();
    for table in TABLES.iter().filter(|table| {
        options.tables.is_empty() || options.tables.iter().any(|name| name == table.0)
    }) {
        results.extend(
            options
                .threads
                .iter()
                .filter_map(|&threads| measure(table, threads, &options)),
        );
    }
    if let Some(path) = &options.json {
        std::fs::write(
            path,
            format!(
                "{{\"format\": 1, \"tables\": [\n{}\n]}}\n",
                results.join(",\n")
            ),
        )
        .unwrap();
    }
}
