//! The `debflavor` program.

fn main() -> std::process::ExitCode {
    debflavor::main()
}
