//! The hosts file of `test --hosts`, and the way to each host.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::profile::{self, Document, File, validate};
use crate::sys::error::{Error, Faults, Result};
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::one_line;

const MAX_HOSTS: usize = 32;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct HostsFile {
    #[schemars(extend("x-keys" = "word"))]
    host: IndexMap<String, Host>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct Host {
    #[serde(skip)]
    pub name: String,
    #[schemars(extend("x-text" = "address"))]
    address: Option<String>,
    #[schemars(extend("x-text" = "address"))]
    user: Option<String>,
    port: Option<u32>,
    identity: Option<PathBuf>,
    #[schemars(extend("x-text" = "name"))]
    capabilities: Vec<String>,
    #[schemars(extend("x-keys" = "variable"))]
    pub env: IndexMap<String, String>,
    #[schemars(extend("x-text" = "word"))]
    pub require_gpu: Vec<String>,
}

pub fn read(path: &Path) -> Result<Vec<Host>> {
    let text = files::read_text(path, profile::MAX_FILE_BYTES)?;
    let mut document = Document::parse(&File {
        path: path.to_owned(),
        text,
    })?;
    let (schema, mut faults) = (
        schemars::schema_for!(HostsFile).to_value(),
        Faults::default(),
    );
    let file: HostsFile = validate::read(&mut document, &schema, &mut faults).unwrap_or_default();
    let mut hosts = Vec::new();
    for (name, mut host) in file.host {
        let key = document.key(["host", &name]);
        if host.port.is_some_and(|it| !(1..=65535).contains(&it)) {
            faults.add(
                key.join("port")
                    .error("`port` is out of range")
                    .hint("write a number from 1 to 65535"),
            );
        }
        host.identity =
            host.identity
                .map(|it| match (it.strip_prefix("~"), std::env::home_dir()) {
                    (Ok(rest), Some(home)) => home.join(rest),
                    _ => path.with_file_name(&it),
                });
        if let Some(missing) = host.identity.as_ref().filter(|it| !it.is_file()) {
            let error = key
                .join("identity")
                .error(format!("there is no file {}", missing.display()));
            faults.add(error.hint("a relative path begins in the folder of the hosts file"));
        }
        hosts.push(Host { name, ..host });
    }
    let hosts = faults.finish(hosts)?;
    match hosts.len() {
        1..=MAX_HOSTS => Ok(hosts),
        count => Err((document.root().error(format!(
            "{count} hosts are named; a run takes 1 to {MAX_HOSTS}"
        )))
        .hint("give each a table, as in `[host.gpu1]`")),
    }
}

impl Host {
    fn address(&self) -> &str {
        self.address.as_ref().unwrap_or(&self.name)
    }

    /// ssh and autopkgtest's server take these alike.
    fn login(&self) -> Vec<String> {
        let port = self.port.map(|it| it.to_string());
        let identity = self.identity.as_ref().map(|it| it.display().to_string());
        let flags = [("-l", self.user.clone()), ("-p", port), ("-i", identity)];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        given.flatten().collect()
    }

    /// autopkgtest's server, with its arguments.
    pub(super) fn server(&self) -> Vec<String> {
        let start = ["ssh", "-H", self.address()].map(str::to_owned);
        let capabilities = self
            .capabilities
            .iter()
            .map(|it| format!("--capability={it}"));
        start
            .into_iter()
            .chain(self.login())
            .chain(capabilities)
            .collect()
    }

    /// What tells the machine from others. autopkgtest would wait minutes for one that is down, and not say why.
    pub(super) fn identify(&self) -> Result<String> {
        const SCRIPT: &str = "cat /proc/sys/kernel/random/boot_id && stat -c %d:%i /var/lib/dpkg";
        // As autopkgtest's server does, whose testbeds get new keys all the time.
        const OPTIONS: [&str; 5] = [
            "-oBatchMode=yes",
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
            "-oLogLevel=ERROR",
            "-oConnectTimeout=20",
        ];
        let (login, address) = (self.login(), self.address());
        let output =
            cmd!("timeout --foreground 60 ssh {OPTIONS...} {login...} -- {address} {SCRIPT}")
                .capture()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = said
            .lines()
            .last()
            .map_or("it does not answer".to_owned(), one_line);
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::host(format!("the host cannot be reached: {cause}"))),
        }
    }
}
