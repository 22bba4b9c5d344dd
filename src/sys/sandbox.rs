//! Runs commands in a root of their own: read-only but for a scratch folder in memory, with no
//! network, no privileges, and nothing of the host that was not put there.
//!
//! `unshare` makes the namespaces, and a child of ours then mounts the root and enters it.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{self, MountFlags, UnmountFlags};
use rustix::net::{self, AddressFamily, SendFlags, SocketType};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::error::{Error, Result};
use super::files::{self, IoContext};
use super::mirror::Mirror;
use super::process::{Run, SYSTEM_PATH, tool};
use super::{children, system, ui};

/// The child's job that is `enter`.
pub const JOB: &str = "enter-sandbox";
/// Where a sandbox has this program.
pub const OWN_PROGRAM: &str = "/.debflavor";
/// Where a sandbox has the host's own copy of each library that a package under audit replaces.
pub const TOOL_LIBRARIES: &str = "/.tool-libraries";

const NAMESPACES: [&str; 5] = ["--mount", "--net", "--ipc", "--uts", "--pid"];
const SCRATCH: &str = "tmp";
const DEVICES: [&str; 4] = ["null", "zero", "random", "urandom"];

/// A root that is being put together.
pub struct Root {
    pub tree: Mirror,
    /// Each file or folder of the host's, with its place in the tree.
    shared: Vec<(OsString, OsString)>,
}

pub struct Sandbox {
    root: Root,
    /// Holds the list of what to mount.
    folder: tempfile::TempDir,
    program: PathBuf,
    is_in_user_namespace: bool,
}

impl Root {
    pub fn new() -> Result<Self> {
        let mut root = Self {
            tree: Mirror::new()?,
            shared: Vec::new(),
        };
        root.tree.add_folder(Path::new(SCRATCH))?;
        for device in DEVICES {
            let path = Path::new("dev").join(device);
            root.share(&Path::new("/").join(&path), &path)?;
        }
        root.share(&own_program()?, Path::new(&OWN_PROGRAM[1..]))?;
        Ok(root)
    }

    /// Shows a file or a whole folder of the host at a path that is still free.
    pub fn share(&mut self, original: &Path, path: &Path) -> Result<()> {
        match original.is_dir() {
            true => self.tree.add_folder(path)?,
            false => self.tree.add_empty_file(path)?,
        }
        let place = self.tree.root().join(path);
        self.shared.push((original.into(), place.into()));
        Ok(())
    }

    /// The sandbox, or why this host cannot make it.
    pub fn seal(self) -> Result<Result<Sandbox, String>> {
        let folder = files::temporary_dir()?;
        let list = folder.path().join("mounts");
        std::fs::write(&list, ui::json(&self.shared)?).doing("write", &list)?;
        let mut sandbox = Sandbox {
            root: self,
            folder,
            program: own_program()?,
            is_in_user_namespace: false,
        };
        let mut complaint = String::new();
        // Some hosts forbid user namespaces, and some containers allow root nothing else.
        for is_in_user_namespace in system::is_root().then_some(false).into_iter().chain([true]) {
            sandbox.is_in_user_namespace = is_in_user_namespace;
            let mut start = sandbox.command(OWN_PROGRAM);
            let output = start.args([children::MARK, children::START]).capture()?;
            if output.status.success() {
                return Ok(Ok(sandbox));
            }
            complaint = super::text::one_line(&String::from_utf8_lossy(&output.stderr));
        }
        Ok(Err(format!(
            "this host cannot make a sandbox ({complaint}); allow user namespaces, or start the container with --privileged"
        )))
    }
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe().doing("find", Path::new("debflavor"))
}

impl Sandbox {
    /// Whether an absolute path leads to anything inside. Those in a shared folder are not seen, but links to them are.
    pub fn has(&self, path: &str) -> bool {
        let inner = Path::new(path.trim_start_matches('/'));
        let leads_on = || self.command("test").args(["-e", path]).capture();
        self.root.tree.has(inner)
            || self.root.tree.root().join(inner).is_symlink()
                && leads_on().is_ok_and(|it| it.status.success())
    }

    /// It starts in an empty scratch folder, and all that it starts ends with it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = tool("setpriv");
        command.env_clear();
        command.envs([("PATH", SYSTEM_PATH), ("LC_ALL", "C"), ("HOME", "/tmp")]);
        command.args(["--pdeathsig", "KILL", "unshare"]);
        command.args(self.is_in_user_namespace.then_some("--map-root-user"));
        command.args(NAMESPACES).args(["--kill-child", "--"]);
        command.arg(&self.program).args([children::MARK, JOB]);
        let mounts = self.folder.path().join("mounts");
        command.args([self.root.tree.root(), &mounts]).arg(program);
        command
    }
}

/// The child's side: it is the first process of new namespaces, and becomes `program`.
pub fn enter(root: &Path, mounts: &Path, program: &OsStr, arguments: &[OsString]) -> Result<()> {
    // Anywhere else it would mount over the host's own files.
    if std::process::id() != 1 {
        return Err(Error::input(format!("`{JOB}` is for debflavor's own use")));
    }
    let list = std::fs::read(mounts).doing("read", mounts)?;
    let shared: Vec<(OsString, OsString)> = serde_json::from_slice(&list).doing("read", mounts)?;
    bind(root, root)?;
    for (original, place) in &shared {
        bind(Path::new(original), Path::new(place))?;
    }
    let scratch = root.join(SCRATCH);
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount::mount("scratch", &scratch, "tmpfs", flags, c"size=1g").doing("mount", &scratch)?;
    // Some tools, such as `mpicc`, complain where no interface is up. Most work without it.
    let _ = raise_loopback();
    shut_in(root).doing("enter", root)?;
    Err(Command::new(program).args(arguments).exec()).doing("run", Path::new(program))
}

fn bind(original: &Path, place: &Path) -> Result<()> {
    let attempt = || {
        mount::mount_bind(original, place)?;
        // A user namespace may not lift what the host has set.
        let set = statvfs(place)?.f_flag;
        let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID;
        flags.set(MountFlags::NODEV, set.contains(StatVfsMountFlags::NODEV));
        flags.set(MountFlags::NOEXEC, set.contains(StatVfsMountFlags::NOEXEC));
        mount::mount_remount(place, flags, "")
    };
    attempt().doing("mount", original)
}

/// That of the sandbox's own namespace, which leads nowhere else.
fn raise_loopback() -> rustix::io::Result<usize> {
    const NEW_LINK: u16 = 16;
    const REQUEST: u16 = 1;
    const LOOPBACK: u32 = 1;
    const UP: u32 = 1;
    // A `struct nlmsghdr` and a `struct ifinfomsg`.
    let mut message = Vec::from(32_u32.to_ne_bytes());
    message.extend([NEW_LINK, REQUEST].map(u16::to_ne_bytes).concat());
    message.extend([0, 0, 0, LOOPBACK, UP, UP].map(u32::to_ne_bytes).concat());
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(socket, &message, SendFlags::empty())
}

fn shut_in(root: &Path) -> std::io::Result<()> {
    std::env::set_current_dir(root)?;
    rustix::process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir(Path::new("/").join(SCRATCH))?;
    // Without this, root would have its capabilities back in the next program.
    thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    Ok(thread::set_capabilities(None, sets)?)
}
