//! The flags that shape a sandbox, for every command that can have one.

use clap::{Args, ValueEnum};
use fleet_protocol::{SandboxOptions, parse_size};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum SandboxKind {
    Docker,
    None,
}

#[derive(Args)]
#[command(next_help_heading = "Sandbox")]
pub(crate) struct SandboxFlags {
    /// Any Linux image with /bin/sh [default: fleet-sandbox:latest]
    #[arg(long, value_name = "IMAGE")]
    sandbox_image: Option<String>,
    /// A host that containers may reach, such as example.com, *.example.com or example.com:8443
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    sandbox_domain: Vec<String>,
    /// Each container's memory, its files included [default: 6g]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    sandbox_memory: Option<u64>,
    /// Room for the workspace, and again for /tmp [default: a third of the memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    sandbox_disk: Option<u64>,
    /// How many processors' time each container may use [default: 2]
    #[arg(long, value_name = "N")]
    sandbox_cpus: Option<f64>,
    /// How many processes and threads each may have [default: 1024]
    #[arg(long, value_name = "N")]
    sandbox_processes: Option<u32>,
    /// A runtime of the engine's, such as runsc for gVisor
    #[arg(long, value_name = "NAME")]
    sandbox_runtime: Option<String>,
    /// A volume, or a path on the engine's machine; read-only unless :rw follows
    #[arg(long, value_name = "SOURCE:TARGET")]
    sandbox_mount: Vec<String>,
    /// A variable for containers
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    sandbox_env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl SandboxFlags {
    pub(crate) fn options(&self) -> SandboxOptions {
        SandboxOptions {
            image: self.sandbox_image.clone(),
            memory: self.sandbox_memory,
            disk: self.sandbox_disk,
            cpus: self.sandbox_cpus,
            processes: self.sandbox_processes,
            runtime: self.sandbox_runtime.clone(),
            mounts: self.sandbox_mount.clone(),
            env: self.sandbox_env.iter().cloned().collect(),
            domains: self.sandbox_domain.clone(),
        }
    }
}
