//! Checks what an operator has chosen about sandboxes.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use fleet_protocol::SandboxOptions;

use crate::{SandboxError, domains::Domains};

/// What `make image` builds.
const DEFAULT_IMAGE: &str = "fleet-sandbox:latest";

const MIB: u64 = 1 << 20;
const DEFAULT_MEMORY: u64 = 6 << 30;
const MIN_MEMORY: u64 = 48 * MIB;
const MAX_SIZE: u64 = 1 << 42;
const DEFAULT_CPUS: f64 = 2.0;
const DEFAULT_PROCESSES: u32 = 1_024;
const MAX_MOUNTS: usize = 32;
const MAX_VARIABLES_BYTES: usize = 128 << 10;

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

impl Plan {
    pub(crate) fn new(options: SandboxOptions) -> Result<Self, SandboxError> {
        let check = |name, holds: bool, rule: &str| {
            holds.then_some(()).ok_or_else(|| SandboxError::Option(name, rule.to_owned()))
        };
        let image = options.image.unwrap_or_else(|| DEFAULT_IMAGE.to_owned());
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
        let is_image = (1..=512).contains(&image.len()) && image.chars().all(is_name);
        check("image", is_image && !image.contains(".."), "it is not the name of an image")?;
        let for_disk = options.disk.map_or(0, |disk| disk.min(MAX_SIZE / 3) * 3);
        let memory = options.memory.unwrap_or(DEFAULT_MEMORY.max(for_disk));
        check("memory", (MIN_MEMORY..=MAX_SIZE).contains(&memory), "it must be from 48m to 4096g")?;
        let disk = options.disk.unwrap_or(memory / 3);
        let rule = "it must be from 1m to a third of the memory, as files are kept in memory";
        check("disk", (MIB..=memory / 3).contains(&disk), rule)?;
        let cpus = options.cpus.unwrap_or(DEFAULT_CPUS);
        check("cpus", (0.05..=1_024.0).contains(&cpus), "it must be from 0.05 to 1024")?;
        let processes = options.processes.unwrap_or(DEFAULT_PROCESSES);
        check("processes", (32..=1 << 20).contains(&processes), "it must be from 32 to 1048576")?;
        check("mounts", options.mounts.len() <= MAX_MOUNTS, "there may be at most 32")?;
        let size: usize = options.env.iter().map(|(name, value)| name.len() + value.len()).sum();
        check("variables", size <= MAX_VARIABLES_BYTES, "they may have at most 128 KiB")?;
        let is_variable = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        check("variables", options.env.iter().all(is_variable), "write each as NAME=VALUE")?;
        let mounts = options.mounts.iter().map(|text| mount(text)).collect::<Result<_, _>>()?;
        let (runtime, env, domains) =
            (options.runtime, options.env, Domains::parse(&options.domains)?);
        Ok(Self { image, memory, disk, cpus, processes, runtime, mounts, env, domains })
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
    use fleet_protocol::parse_size;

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
            let plan = Plan::new(SandboxOptions { memory, disk, ..SandboxOptions::default() });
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
