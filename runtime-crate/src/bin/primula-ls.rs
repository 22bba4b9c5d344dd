//! Lists primula's devices, and says why a back end has none.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use primula::{Backend, Device, ErrorKind};

const HELP: &str = "\
List the devices that primula can use, and say why a back end has none
or why a device is never chosen by default.

Usage: primula-ls [--verbose] [--json]

Options:
  -v, --verbose  Show each device's limits and aspects
      --json     Print everything as one JSON object
  -h, --help     Print this help
  -V, --version  Print the version

Example:
  ONEAPI_DEVICE_SELECTOR='opencl:gpu;level_zero:*' primula-ls --verbose
";

/// What is known about a device, for people or for JSON.
enum Fact {
    Text(String),
    Number(u64),
    List(Vec<Fact>),
}

impl Fact {
    fn text(text: impl Display) -> Self {
        Self::Text(text.to_string())
    }

    fn texts(texts: impl IntoIterator<Item = impl Display>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    fn sizes(sizes: &[usize]) -> Self {
        Self::List(
            sizes
                .iter()
                .map(|&size| Self::Number(size as u64))
                .collect(),
        )
    }

    fn plain(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::List(facts) if facts.is_empty() => "none".into(),
            Self::List(facts) => join(facts.iter().map(Self::plain), " "),
        }
    }

    fn json(&self) -> String {
        match self {
            Self::Text(text) => quoted(text),
            Self::Number(number) => number.to_string(),
            Self::List(facts) => format!("[{}]", join(facts.iter().map(Self::json), ", ")),
        }
    }
}

fn join(parts: impl Iterator<Item = String>, between: &str) -> String {
    parts.collect::<Vec<_>>().join(between)
}

fn quoted(text: &str) -> String {
    let escaped = |letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\0'..' ' => format!("\\u{:04x}", letter as u32),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

fn facts(device: &Device) -> Vec<(&'static str, Fact)> {
    let info = device.info();
    vec![
        ("selector", Fact::text(device.selector())),
        ("backend", Fact::text(device.backend())),
        ("type", Fact::text(info.device_type)),
        ("name", Fact::text(&info.name)),
        ("platform", Fact::text(&info.platform)),
        ("vendor", Fact::text(&info.vendor)),
        ("vendor_id", Fact::Number(info.vendor_id.into())),
        ("version", Fact::text(&info.version)),
        ("driver_version", Fact::text(&info.driver_version)),
        ("compute_units", Fact::Number(info.compute_units as u64)),
        (
            "max_work_group_size",
            Fact::Number(info.max_work_group_size as u64),
        ),
        (
            "max_work_item_sizes",
            Fact::sizes(&info.max_work_item_sizes),
        ),
        ("sub_group_sizes", Fact::sizes(&info.sub_group_sizes)),
        ("local_memory", Fact::Number(info.local_memory as u64)),
        ("global_memory", Fact::Number(info.global_memory)),
        ("max_allocation", Fact::Number(info.max_allocation)),
        ("aspects", Fact::texts(&info.aspects)),
        (
            "sub_devices",
            Fact::texts(device.sub_devices().iter().map(Device::selector)),
        ),
        ("extensions", Fact::texts(&info.extensions)),
    ]
}

/// Why the device does not run primitives, if it does not.
fn kernel_problem(device: &Device) -> Option<String> {
    let error = device.check_kernels().err()?;
    Some(match error.kind() {
        ErrorKind::Unsupported => {
            format!("is never chosen by default, as it cannot build primula's kernels: {error}")
        }
        _ => format!("did not get to build a kernel: {error}"),
    })
}

fn as_text(devices: &[Device], verbose: bool) -> String {
    let mut text = String::new();
    for device in devices {
        let (info, backend, selector) = (device.info(), device.backend(), device.selector());
        text += &format!(
            "[{backend}:{}][{selector}] {}, {} [{}]\n",
            info.device_type, info.platform, info.name, info.driver_version
        );
        for (key, fact) in if verbose { facts(device) } else { Vec::new() } {
            text += &format!("    {:21}{}\n", key.replace('_', " ") + ":", fact.plain());
        }
    }
    text
}

fn as_json(devices: &[Device]) -> String {
    let devices = devices.iter().map(|device| {
        let fields = facts(device)
            .into_iter()
            .map(|(key, fact)| format!("\"{key}\": {}", fact.json()));
        let problem = kernel_problem(device).map_or("null".into(), |it| quoted(&it));
        format!(
            "\n    {{{}, \"kernel_problem\": {problem}}}",
            join(fields, ", ")
        )
    });
    let backends = Backend::ALL.iter().map(|backend| {
        let (count, reason) = match backend.devices() {
            Ok(devices) => (devices.len(), "null".into()),
            Err(error) => (0, quoted(error.message())),
        };
        format!("\n    {{\"name\": \"{backend}\", \"devices\": {count}, \"reason\": {reason}}}")
    });
    let (devices, backends) = (join(devices, ","), join(backends, ","));
    format!(
        "{{\n  \"format\": 1,\n  \"devices\": [{devices}\n  ],\n  \"backends\": [{backends}\n  ]\n}}\n"
    )
}

/// Gives what goes to stdout, or the user's fault.
fn run(notes: &mut String) -> Result<String, String> {
    let (mut verbose, mut json) = (false, false);
    for argument in std::env::args_os().skip(1) {
        match &*argument.to_string_lossy() {
            "-v" | "--verbose" => verbose = true,
            "--json" => json = true,
            "-h" | "--help" => return Ok(HELP.into()),
            "-V" | "--version" => return Ok(format!("primula-ls {}\n", env!("CARGO_PKG_VERSION"))),
            other => {
                return Err(format!(
                    "unexpected argument `{other}`\nhint: see `primula-ls --help`"
                ));
            }
        }
    }
    let devices = Device::all().map_err(|error| error.to_string())?;
    if json {
        return Ok(as_json(&devices));
    }
    for backend in Backend::ALL {
        if let Err(error) = backend.devices() {
            *notes += &format!("note: {backend} has no devices: {error}\n");
        }
    }
    for device in &devices {
        if let Some(problem) = kernel_problem(device) {
            *notes += &format!("note: {device} {problem}\n");
        }
    }
    Ok(as_text(&devices, verbose))
}

fn main() -> ExitCode {
    let mut notes = String::new();
    let printed = run(&mut notes).map(|text| io::stdout().write_all(text.as_bytes()));
    let (status, notes) = match printed {
        Err(why) => (2, format!("error: {why}\n")),
        Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            (3, format!("error: cannot write the list: {error}\n"))
        }
        Ok(_) => (0, notes),
    };
    // With stderr closed, the status is all that can be said.
    let _ = io::stderr().write_all(notes.as_bytes());
    ExitCode::from(status)
}
