//! The headers of a -dev package and of those that it depends on, as the compiler reads them.

mod declared;
mod includes;
mod layout;
pub mod signs;
mod unread;

use std::collections::BTreeSet;

use crate::abi::read::dependencies::{Reader, Suite};
use crate::abi::read::headers::{self, Header, Headers, Options};
use crate::audit::finding::{Finding, Rule};
use crate::audit::interface::{Declared, Interface};
use crate::audit::package::Package;
use crate::audit::set::Set;
use crate::audit::view::View;
use crate::debian::elf;
use crate::sys::error::Result;
use crate::sys::sandbox::Sandbox;
use crate::sys::signals;

/// `defined` are the macros that the library was compiled with. What the headers declare goes into `interface`.
pub fn check<'a>(
    set: &Set,
    view: &View<'a>,
    sandbox: Result<&Sandbox, &String>,
    defined: &[String],
    interface: &mut Interface<'a>,
) -> Result<Vec<Finding>> {
    let package = view.package.name();
    let not_checked = |subject: &str, why: &str| {
        [Rule::DeclaredNotExported, Rule::MissingInclude]
            .map(|it| it.not_checked(package, subject, why))
    };
    let sandbox = match sandbox {
        Ok(sandbox) => sandbox,
        Err(why) => return Ok(not_checked("headers", why).into()),
    };
    let exports = exports(view);
    let abi = set.plan.map(|plan| plan.abi.clone()).unwrap_or_default();
    let debs = Vec::from_iter(view.closure.ours.iter().map(|it| &it.deb));
    let mut options = Options {
        private: abi.private_headers,
        flags: [abi.flags, headers::toolchain_flags(&debs)].concat(),
        explains_missing: true,
        ..Options::default()
    };
    let with_rules = options.clone();
    options.keep("*", &crate::abi::rules::Rule::OF_HEADERS);
    let (root, names) = (view.tree.root(), exports.clone());
    let mut read = match headers::read(root, &set.architecture, names, &options, Some(sandbox)) {
        Ok(read) => read,
        Err(error) => {
            let hint = error.faults[0].hint.iter().map(|it| format!("; {it}"));
            let why = error.message().to_owned() + &String::from_iter(hint);
            return signals::check().map(|()| not_checked("headers", &why).into());
        }
    };
    let reader = Reader {
        root,
        architecture: &set.architecture,
        debs: &debs,
        exports: exports.clone(),
        options: &with_rules,
        sandbox: Some(sandbox),
    };
    // With the packages that they include and do not depend on, and with the guard's rules for what no program can use.
    let archive = set
        .archive
        .as_ref()
        .ok()
        .filter(|_| read.unread().next().is_some());
    let fuller = archive.and_then(|it| reader.read(Suite::Fetched(it)).ok());
    let mut findings = includes::check(set, view, &read, fuller.as_ref(), &exports)?;
    let read_with = |flags: &[String]| {
        let options = Options {
            flags: [&options.flags, flags].concat(),
            explains_missing: false,
            ..options.clone()
        };
        headers::read(
            root,
            &set.architecture,
            exports.clone(),
            &options,
            Some(sandbox),
        )
        .ok()
    };
    findings.extend(
        layout::Layouts {
            view,
            headers: &read,
            read_with: &read_with,
        }
        .check(set, defined),
    );
    signals::check()?;
    if let Some(fuller) = fuller {
        complete(&mut read, fuller);
    }
    findings.extend(declared::check(set, view, &read, &exports)?);
    interface.exports.extend(read.declared.iter().cloned());
    for (symbol, declaration) in read
        .api
        .declarations
        .iter()
        .filter(|it| exports.contains(it.0))
    {
        let declared = read
            .files
            .get(&declaration.origin.header)
            .map(|it| Declared {
                declaration: declaration.clone(),
                package: owner(view, it),
                header: it.path.clone(),
            });
        interface
            .declarations
            .extend(declared.map(|it| (symbol.clone(), it)));
    }
    let unread = unread::check(set, view, &read, &exports, &findings, interface);
    findings.extend(unread);
    Ok(findings)
}

/// Takes from another reading what it tells of the headers that this one could not read.
fn complete(read: &mut Headers, mut fuller: Headers) {
    let unread = BTreeSet::from_iter(read.unread().map(|it| it.0.clone()));
    fuller
        .api
        .declarations
        .retain(|_, it| unread.contains(&it.origin.header));
    for (symbol, declaration) in fuller.api.declarations {
        read.api.declarations.entry(symbol).or_insert(declaration);
    }
    for (name, header) in fuller.files.into_iter().filter(|it| unread.contains(&it.0)) {
        read.files
            .entry(name)
            .and_modify(|it| it.coverage = header.coverage);
    }
    read.declared.extend(fuller.declared);
    read.switched_off.extend(fuller.switched_off);
    read.out_of_reach.extend(fuller.out_of_reach);
}

/// What the libraries of the tree export, and those of its dependencies that its links lead to.
fn exports(view: &View) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for package in &view.closure.ours {
        let own = package.loadable().flat_map(|it| &it.elf.exports);
        names.extend(own.map(|it| it.name.clone()));
        let links = package.development_links();
        let targets = links.filter_map(|it| package.target(it));
        let on_host = targets.filter(|it| view.dependency_paths.contains(it));
        let libraries = on_host.filter_map(|it| elf::read(&view.closure.locate(&it)?).ok()?);
        names.extend(libraries.flat_map(|it| it.exports).map(|it| it.name));
    }
    names
}

fn owner<'a>(view: &View<'a>, header: &Header) -> &'a Package {
    view.closure.holder(&header.path).unwrap_or(view.package)
}

/// A library may use a function that its header asks the program to define.
pub fn excuse_callbacks(findings: &mut [Finding]) {
    let is_callback = |it: &&Finding| {
        let reason = it.reason.as_deref().unwrap_or_default();
        it.rule == Rule::DeclaredNotExported && reason.ends_with(signs::IS_THEIRS)
    };
    for callback in Vec::from_iter(findings.iter().filter(is_callback).cloned()) {
        let uses = findings
            .iter_mut()
            .filter(|it| it.rule == Rule::UndefinedSymbol && it.subject == callback.subject);
        uses.for_each(|it| *it = it.clone().warning_if(callback.reason.clone()));
    }
}
