//! The packages hold device code for the GPU targets that are declared, and for no others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::Package;
use crate::audit::set::Set;
use crate::gpu::device_code::{self, DeviceCode};
use crate::gpu::targets;
use crate::plan::gpu_targets::FIELD;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};

/// Debian's ROCm packages have the second.
const FIELDS: [&str; 2] = [FIELD, "X-ROCm-GPU-Architecture"];
const MAX_FILE_BYTES: u64 = 2 << 30;
const FIX: &str =
    "hand `{gpu-targets}` to the option that upstream reads, or correct `gpu-targets`";

/// The targets that each package has code for.
pub type Held = BTreeMap<String, BTreeSet<String>>;

/// A package with those of its files that have device code.
struct Holder<'a> {
    package: &'a Package,
    files: Vec<(&'a Path, DeviceCode)>,
}

impl Holder<'_> {
    fn targets(&self) -> BTreeSet<&str> {
        let all = self.files.iter().flat_map(|it| &it.1.targets);
        all.map(String::as_str).collect()
    }
}

pub fn check(set: &Set, held: &mut Held) -> Result<Vec<Finding>> {
    // Not every package of a build has kernels, so those with one declaration are judged together.
    let mut groups: BTreeMap<_, Vec<Holder>> = BTreeMap::new();
    // Debug symbols have the fields of their package, and none of its code.
    for package in set
        .packages
        .iter()
        .filter(|it| !it.name().ends_with("-dbgsym"))
    {
        let holder = read(package)?;
        for target in holder.targets() {
            let all = held.entry(package.name().to_owned()).or_default();
            all.insert(target.to_owned());
        }
        if let Some(declaration) = declaration(set, package) {
            groups.entry(declaration).or_default().push(holder);
        }
    }
    let judged = groups.iter().flat_map(|((_, declared), holders)| {
        let declared = declared
            .split([' ', ',', ';', '\n'])
            .filter(|it| !it.is_empty());
        judge(&Vec::from_iter(declared), holders)
    });
    Ok(judged.collect())
}

fn read(package: &Package) -> Result<Holder<'_>> {
    let mut found = Vec::new();
    for path in package.files() {
        let file = package.on_disk(path);
        let code = if path.extension().is_some_and(|it| it == "ptx") {
            device_code::read_ptx(&package.text(path))
        } else if !device_code::may_hold(&files::read_start(&file, 32)?) {
            continue;
        } else if package.entries[path].size > MAX_FILE_BYTES {
            DeviceCode {
                has_unread: true,
                ..DeviceCode::default()
            }
        } else {
            device_code::read(&std::fs::read(&file).doing("read", &file)?)
        };
        found.extend((code != DeviceCode::default()).then_some((path, code)));
    }
    Ok(Holder {
        package,
        files: found,
    })
}

/// The build or source that a package is of, and the targets that it is to have.
fn declaration(set: &Set, package: &Package) -> Option<(String, String)> {
    let mut builds = set.plan.iter().flat_map(|it| it.builds());
    let build = builds.find(|it| it.packages.iter().any(|name| name == package.name()));
    let field = |package: &Package| {
        let value = FIELDS.iter().find_map(|it| package.deb.control.get(it));
        value.map(str::to_owned)
    };
    let Some(build) = build else {
        return Some((package.deb.source().to_owned(), field(package)?));
    };
    let own = || {
        build
            .libraries
            .iter()
            .filter_map(|it| set.named(&it.package))
    };
    let declared = match build.options.gpu_targets.is_empty() {
        true => own().find_map(field)?,
        // Without its libraries, nothing can be said of a build.
        false => own().next().map(|_| build.options.gpu_targets.join(" "))?,
    };
    Some((build.name.clone(), declared))
}

fn judge(declared: &[&str], holders: &[Holder]) -> Vec<Finding> {
    let mut holders = Vec::from_iter(holders);
    // Where none has device code, the first stands for all.
    holders.sort_by_key(|it| (it.files.is_empty(), it.package.loadable().next().is_none()));
    holders.truncate(holders.partition_point(|it| !it.files.is_empty()).max(1));
    let unreadable = Vec::from_iter(declared.iter().filter(|it| !targets::is_readable(it)));
    let mut findings = Vec::new();
    for holder in holders {
        let (name, held) = (holder.package.name(), Vec::from_iter(holder.targets()));
        for target in &unreadable {
            let why = "only NVIDIA's compute capabilities and AMD's processors can be read from device code";
            findings.push(Rule::GpuTargetMissing.not_checked(name, target, why));
        }
        let [lacking, extra] = targets::difference(declared, &held);
        let unread = holder.files.iter().find(|it| it.1.has_unread);
        let unread = unread.map(|it| {
            format!(
                "the target of some device code in /{} cannot be read",
                it.0.display()
            )
        });
        for target in &lacking {
            let has = match &held[..] {
                [] => "no device code".to_owned(),
                _ => format!("code only for {}", held.join(", ")),
            };
            findings.push(match &unread {
                Some(why) => Rule::GpuTargetMissing.not_checked(name, target, why),
                None => Rule::GpuTargetMissing
                    .error(
                        name,
                        target,
                        format!("it is declared, and the package has {has}"),
                    )
                    .fix(FIX),
            });
        }
        findings.extend(unread.map(|why| Rule::GpuTargetUndeclared.not_checked(name, "*", why)));
        // A name such as `all` may stand for any.
        for target in extra.iter().filter(|_| unreadable.is_empty()) {
            let message = format!(
                "the package has code for it, and declares {}",
                declared.join(", ")
            );
            findings.push(
                Rule::GpuTargetUndeclared
                    .error(name, target, message)
                    .fix(FIX),
            );
        }
        findings.extend(gaps_in_files(declared, holder, &lacking));
    }
    findings
}

/// A library or a program that lacks a target which others in its package have.
fn gaps_in_files(declared: &[&str], holder: &Holder, reported: &[&str]) -> Vec<Finding> {
    let is_for_host = |path: &Path| {
        let mut binaries = holder.package.loadable();
        binaries.any(|it| it.path == path && !it.elf.needed.is_empty())
    };
    let mut findings = Vec::new();
    for (path, code) in holder
        .files
        .iter()
        .filter(|it| is_for_host(it.0) && !it.1.has_unread)
    {
        let held = Vec::from_iter(code.targets.iter().map(String::as_str));
        let [lacking, _] = targets::difference(declared, &held);
        for target in lacking.iter().filter(|it| !reported.contains(it)) {
            let message = format!("/{} has code only for {}", path.display(), held.join(", "));
            let finding = Rule::GpuTargetMissing.error(holder.package.name(), target, message);
            findings.push(
                finding
                    .fix(FIX)
                    .warning_if(Some("another file of the package has code for it")),
            );
        }
    }
    findings
}
