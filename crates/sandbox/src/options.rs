//! What an operator can choose about sandboxes.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use crate::{SandboxError, domains::Domains};

/// What `make image` builds.
pub const DEFAULT_IMAGE: &str = "fleet-sandbox:latest";

const MIB: u64 = 1 << 20;
const DEFAULT_MEMORY: u64 = 6 << 30;
const MIN_MEMORY: u64 = 48 * MIB;
const MAX_SIZE: u64 = 1 << 42;
const DEFAULT_CPUS: f64 = 2.0;
const DEFAULT_PROCESSES: u32 = 1_024;
const MAX_MOUNTS: usize = 32;
const MAX_VARIABLES_BYTES: usize = 128 << 10;

/// What an operator can choose about sandboxes. It has no `Debug`, as `env` may hold secrets.
#[derive(Clone, Default, PartialEq)]
pub struct SandboxOptions {
    /// Any Linux image with `/bin/sh`. [`DEFAULT_IMAGE`] if unset.
    pub image: Option<String>,
    /// The bytes of memory for each container, its files included.
    pub memory: Option<u64>,
    /// The bytes of files in the workspace, and again in `/tmp`. A third of the memory if unset.
    pub disk: Option<u64>,
    /// How many processors' time each container may use.
    pub cpus: Option<f64>,
    /// How many processes and threads it may have.
    pub processes: Option<u32>,
    /// A runtime that the engine knows, such as gVisor's `runsc`.
    pub runtime: Option<String>,
    /// `SOURCE:TARGET`, read-only unless `:rw` follows. The source is a volume, or a path on the engine's machine.
    pub mounts: Vec<String>,
    /// Variables on top of the image's.
    pub env: BTreeMap<String, String>,
    /// The hosts that may be reached: `example.com`, `*.example.com` or `example.com:8443`. None by default.
    pub domains: Vec<String>,
}

/// Options that have been checked, with the defaults filled in.
pub(crate) struct Plan {
    pub(crate) image: String,
    pub(crate) memory: u64,
    pub(crate) disk: u64,
    pub(crate) cpus: f64,
    pub(crate) processes: u32,
    pub(crate) runtime: Option<String>,
    pub(crate) mounts: Vec<ExtraMount>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) domains: Domains,
}

pub(crate) struct ExtraMount {
    pub(crate) source: String,
    pub(crate) target: PathBuf,
    pub(crate) is_writable: bool,
}

/// Reads a size such as `512m` or `4g`, into bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let unit = match unit {
        "m" | "mb" | "mi" | "mib" => Some(MIB),
        "g" | "gb" | "gi" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes =
        digits.parse::<u64>().ok().zip(unit).and_then(|(count, unit)| count.checked_mul(unit));
    bytes.ok_or_else(|| "write a whole number and its unit, such as 512m or 4g".to_owned())
}

impl SandboxOptions {
    /// These options, with what they leave unset taken from `base`. Lists add up.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self {
            image: self.image.or(base.image),
            memory: self.memory.or(base.memory),
            disk: self.disk.or(base.disk),
            cpus: self.cpus.or(base.cpus),
            processes: self.processes.or(base.processes),
            runtime: self.runtime.or(base.runtime),
            mounts: [base.mounts, self.mounts].concat(),
            env: base.env.into_iter().chain(self.env).collect(),
            domains: [base.domains, self.domains].concat(),
        }
    }

    pub(crate) fn plan(self) -> Result<Plan, SandboxError> {
        let check = |name, holds: bool, rule: &str| {
            holds.then_some(()).ok_or_else(|| SandboxError::Option(name, rule.to_owned()))
        };
        let image = self.image.unwrap_or_else(|| DEFAULT_IMAGE.to_owned());
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
        let is_image = (1..=512).contains(&image.len()) && image.chars().all(is_name);
        check("image", is_image && !image.contains(".."), "it is not the name of an image")?;
        let for_disk = self.disk.map_or(0, |disk| disk.min(MAX_SIZE / 3) * 3);
        let memory = self.memory.unwrap_or(DEFAULT_MEMORY.max(for_disk));
        check("memory", (MIN_MEMORY..=MAX_SIZE).contains(&memory), "it must be from 48m to 4096g")?;
        let disk = self.disk.unwrap_or(memory / 3);
        let rule = "it must be from 1m to a third of the memory, as files are kept in memory";
        check("disk", (MIB..=memory / 3).contains(&disk), rule)?;
        let cpus = self.cpus.unwrap_or(DEFAULT_CPUS);
        check("cpus", (0.05..=1_024.0).contains(&cpus), "it must be from 0.05 to 1024")?;
        let processes = self.processes.unwrap_or(DEFAULT_PROCESSES);
        check("processes", (32..=1 << 20).contains(&processes), "it must be from 32 to 1048576")?;
        check("mounts", self.mounts.len() <= MAX_MOUNTS, "there may be at most 32")?;
        let size: usize = self.env.iter().map(|(name, value)| name.len() + value.len()).sum();
        check("variables", size <= MAX_VARIABLES_BYTES, "they may have at most 128 KiB")?;
        let is_variable = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        check("variables", self.env.iter().all(is_variable), "write each as NAME=VALUE")?;
        let mounts = self.mounts.iter().map(|text| mount(text)).collect::<Result<_, _>>()?;
        let (runtime, env, domains) = (self.runtime, self.env, Domains::parse(&self.domains)?);
        Ok(Plan { image, memory, disk, cpus, processes, runtime, mounts, env, domains })
    }
}

fn mount(text: &str) -> Result<ExtraMount, SandboxError> {
    let parts: Vec<_> = text.split(':').collect();
    let is_source = |source: &str| {
        source.starts_with('/')
            || !source.is_empty() && !source.contains(['/', '~']) && !source.starts_with('.')
    };
    let is_target = |target: &Path| {
        target.is_absolute() && !target.components().any(|part| part == Component::ParentDir)
    };
    match parts[..] {
        [source, target] | [source, target, "ro" | "rw"]
            if is_source(source) && is_target(Path::new(target)) =>
        {
            let is_writable = parts.get(2) == Some(&"rw");
            Ok(ExtraMount { source: source.to_owned(), target: target.into(), is_writable })
        }
        _ => Err(SandboxError::Option(
            "mounts",
            format!(
                "write `{text:.200}` as SOURCE:TARGET or SOURCE:TARGET:rw, with absolute paths or a volume's name"
            ),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit_and_the_disk_and_memory_follow_each_other() {
        assert_eq!(
            ["512m", "4G", "2GiB"].map(parse_size),
            [Ok(512 << 20), Ok(4 << 30), Ok(2 << 30)]
        );
        for bad in ["", "512", "g", "1.5g", "-1m", "99999999999999999g"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
        let sizes = |memory, disk| {
            let plan = SandboxOptions { memory, disk, ..SandboxOptions::default() }.plan();
            plan.ok().map(|plan| (plan.memory >> 20, plan.disk >> 20))
        };
        assert_eq!(sizes(None, None), Some((6_144, 2_048)));
        assert_eq!(sizes(Some(300 * MIB), None), Some((300, 100)));
        assert_eq!(sizes(None, Some(10 << 30)), Some((30_720, 10_240)));
        assert_eq!(sizes(Some(300 * MIB), Some(200 * MIB)), None);
        assert_eq!(sizes(None, Some(u64::MAX)), None);
    }

    #[test]
    fn a_mount_is_read_only_unless_it_says_otherwise() {
        let writable = |text| mount(text).ok().map(|mount| mount.is_writable);
        assert_eq!(
            ["/a:/b", "cache:/b:ro", "/a:/b:rw"].map(writable),
            [false, false, true].map(Some)
        );
        assert_eq!(
            ["/a", "./a:/b", "/a:b", "/a:/b/../c", "/a:/b:z", ":/b"].map(writable),
            [None; 6]
        );
    }
}
