//! Runs the tests on several hosts at once, and reports them side by side.

use std::fmt;
use std::path::PathBuf;
use std::sync::Mutex;

use indexmap::IndexMap;
use serde::Serialize;

use super::control::{Group, Test};
use super::hosts::Host;
use super::run::{self, Options};
use super::test_tree::TestTree;
use super::{Outcome, Report, Status, junit};
use crate::debian::deb::Deb;
use crate::debian::supply::Supply;
use crate::sys::error::{Error, Result};
use crate::sys::text::distinct;
use crate::sys::{files, signals, ui};

#[derive(Serialize)]
pub struct Fleet {
    format: u32,
    logs: PathBuf,
    passed: usize,
    skipped: usize,
    failed: usize,
    hosts: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    /// Those that the witness saw.
    gpus: Vec<String>,
    /// Why the host gave no verdicts. All its tests then count as failed.
    error: Option<String>,
    #[serde(flatten)]
    report: Report,
    #[serde(skip)]
    required: Vec<String>,
}

pub fn tests(
    hosts: &[Host],
    tree: &TestTree,
    debs: &[Deb],
    supply: &Supply,
    options: &Options,
) -> Result<Fleet> {
    let kit = run::kit_for(debs, supply)?;
    let (logs, _lock) = run::empty_logs()?;
    let names = Vec::from_iter(hosts.iter().map(|it| it.name.as_str()));
    let activity = ui::Activity::start(format!("Testing on {}", names.join(", ")));
    let machines = side_by_side(hosts, Host::identify);
    // Two runs on one machine would share its dpkg and its /tmp, so they take turns.
    let turns: IndexMap<_, _> = machines
        .iter()
        .flatten()
        .map(|it| (it, Mutex::new(())))
        .collect();
    let run_on = |host: &Host, machine: &String| {
        let _turn = turns[machine].lock();
        let own = host
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let options = Options {
            timeout: options.timeout,
            env: options.env.iter().cloned().chain(own).collect(),
            server: host.server(),
        };
        let session = run::on_server(tree, debs, kit.as_ref(), &options)?;
        session.run(
            &Group(tree.runnable.clone()),
            &logs.join(&host.name),
            &activity,
        )
    };
    let columns = side_by_side(
        &Vec::from_iter(hosts.iter().zip(&machines)),
        |(host, machine)| {
            let outcomes = match machine {
                Ok(machine) => run_on(host, machine).map_err(|it| cause(&it)),
                Err(error) => Err(cause(error)),
            };
            activity.step(format!("{} is done", host.name));
            Column::new(host, logs.join(&host.name), &tree.runnable, outcomes)
        },
    );
    signals::check()?;
    let sum = |count: fn(&Report) -> usize| columns.iter().map(|it| count(&it.report)).sum();
    let fleet = Fleet {
        format: 1,
        logs,
        passed: sum(|it| it.passed),
        skipped: sum(|it| it.skipped),
        failed: sum(|it| it.failed),
        hosts: columns,
    };
    files::write(&fleet.logs.join("report.json"), ui::json(&fleet)? + "\n")?;
    files::write(&fleet.logs.join("junit.xml"), fleet.junit())?;
    Ok(fleet)
}

fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.iter().map(|it| scope.spawn(|| work(it))));
        let results = threads.into_iter().map(|it| it.join());
        Vec::from_iter(
            results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    })
}

/// An error in one line. autopkgtest ends with its cause.
fn cause(error: &Error) -> String {
    let mut lines = error.message().lines();
    let (first, last) = (
        lines.next().unwrap_or_default(),
        lines.rfind(|it| it.contains("ERROR")),
    );
    first.to_owned() + &String::from_iter(last.map(|it| it.replacen("  |", ":", 1)))
}

impl Column {
    fn new(
        host: &Host,
        logs: PathBuf,
        tests: &[Test],
        outcomes: Result<Vec<Outcome>, String>,
    ) -> Self {
        let error = outcomes.as_ref().err().cloned();
        let prevented = |why: String| {
            tests
                .iter()
                .map(|it| Outcome::prevented(it, &why))
                .collect()
        };
        let outcomes = outcomes.unwrap_or_else(prevented);
        Self {
            name: host.name.clone(),
            gpus: distinct(outcomes.iter().filter_map(|it| it.gpu.clone())),
            error,
            report: Report::new("ssh".to_owned(), logs, outcomes),
            required: host.require_gpu.clone(),
        }
    }

    /// Each GPU once, without the drivers under which it was seen.
    fn gpu_names(&self) -> String {
        let all = self.gpus.iter().flat_map(|it| it.split("), "));
        let names = all.map(|it| it.rsplit_once(" (").map_or(it, |it| it.0));
        distinct(names).join(", ")
    }
}

impl Fleet {
    pub fn junit(&self) -> String {
        let suite = |it: &Column| match it.gpus.is_empty() {
            true => it.report.junit_suite(&it.name),
            false => it
                .report
                .junit_suite(&format!("{} ({})", it.name, it.gpu_names())),
        };
        junit::document(&String::from_iter(self.hosts.iter().map(suite)))
    }

    fn reached(&self) -> impl Iterator<Item = &Column> {
        self.hosts.iter().filter(|it| it.error.is_none())
    }

    /// Of each test: a failure if it had one on some host, and else a pass if it had one.
    fn merged(&self) -> Vec<Outcome> {
        let rank = |it: &&Outcome| (it.status == Status::Failed, it.status == Status::Passed);
        let rows = 0..self.hosts[0].report.tests.len();
        let worst = |row: usize| {
            self.reached()
                .map(|it| &it.report.tests[row])
                .max_by_key(rank)
        };
        rows.filter_map(worst).cloned().collect()
    }

    /// What the last build is to remember. A test may have failed on just the host that is now down.
    pub fn verdicts(&self) -> Vec<Outcome> {
        let is_whole = self.reached().count() == self.hosts.len();
        let merged = self.merged().into_iter();
        merged
            .filter(|it| is_whole || it.status == Status::Failed)
            .collect()
    }

    /// `asked` is what `--require-gpu` says.
    pub fn judge(&self, asked: Option<Option<&str>>, not_run: &[Test]) -> Result<()> {
        let merged = Report::new(String::new(), self.logs.clone(), self.merged());
        merged.judge()?;
        for host in self.reached() {
            let own = host.required.iter().map(|it| Some(it.as_str()));
            for backend in own.chain(asked.filter(Option::is_none)) {
                let verdict = host.report.require_gpu(backend, not_run);
                verdict.map_err(|it| it.note(format!("that is on the host `{}`", host.name)))?;
            }
        }
        let down = self.hosts.iter().filter(|it| it.error.is_some());
        let down = Vec::from_iter(down.map(|it| it.name.as_str()));
        if !down.is_empty() {
            let error = Error::host(format!("the tests could not run on {}", down.join(", ")));
            return Err(error.hint("the lines below the table say why"));
        }
        asked
            .flatten()
            .map_or(Ok(()), |it| merged.require_gpu(Some(it), not_run))
    }
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |title: &str, cell: &dyn Fn(&Column) -> String| {
            Vec::from_iter(
                [title.to_owned()]
                    .into_iter()
                    .chain(self.hosts.iter().map(cell)),
            )
        };
        let gpus = |it: &Column| match (&it.error, it.gpus.is_empty()) {
            (Some(_), _) => "down".to_owned(),
            (None, true) => "none used".to_owned(),
            (None, false) => it.gpu_names(),
        };
        let mut rows = vec![row("host", &|it| it.name.clone()), row("GPU", &gpus)];
        for (index, test) in self.hosts[0].report.tests.iter().enumerate() {
            rows.push(row(&test.name, &|it| {
                it.report.tests[index].status.word().to_owned()
            }));
        }
        writeln!(f, "{}", ui::table(&rows))?;
        for Column {
            name,
            error,
            report,
            ..
        } in &self.hosts
        {
            let tests = report.tests.iter().filter(|_| error.is_none());
            let own = tests.filter_map(|it| Some(format!("{}: {}", it.name, it.reason.as_ref()?)));
            for line in error.iter().cloned().chain(own) {
                writeln!(f, "{name}: {line}")?;
            }
        }
        let (passed, skipped, failed) = (self.passed, self.skipped, self.failed);
        writeln!(f, "{passed} passed, {skipped} skipped, {failed} failed")
    }
}
