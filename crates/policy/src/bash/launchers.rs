//! The programs that start another one which their arguments name.

use super::options::{Options, listed};

/// Those whose arguments are not followed, as they may hold shell text or have no fixed form.
const UNFOLLOWED: &str = "at batch bwrap capsh cgexec chpst daemonize dbus-launch dbus-run-session entr faketime \
    firejail gdb hyperfine i386 linux32 linux64 newgrp parallel perf pkexec proot run0 runcon runuser schroot screen \
    script setarch sg ssh-agent start-stop-daemon su systemd-inhibit systemd-run tmux watchexec x86_64 xvfb-run";

/// Wrappers that start a shell on their input when they are given no command.
pub(super) const SHELL_BY_DEFAULT: &str = "chroot fakeroot nsenter unshare";

/// Whether the program starts something that cannot be told from its arguments.
pub(super) fn is_unfollowed(program: &str) -> bool {
    listed(UNFOLLOWED, program)
        || ["ld.so", "ld-linux", "ld-musl"].iter().any(|it| program.starts_with(it))
}

/// A program that runs the rest of its arguments.
pub(super) struct Wrapper {
    pub(super) name: &'static str,
    pub(super) options: Options,
    /// How many operands of its own come before the command.
    pub(super) operands: usize,
    /// Whether it adds nothing to what the command can do.
    pub(super) harmless: bool,
}

const fn wrapper(name: &'static str, switches: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { name, options: Options { switches, valued }, operands: 0, harmless: false }
}

pub(super) const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        operands: 1,
        harmless: true,
        ..wrapper(
            "timeout",
            "-v --verbose --foreground --preserve-status",
            "-k -s --kill-after --signal",
        )
    },
    Wrapper { harmless: true, ..wrapper("nice", "-0", "-n --adjustment") },
    Wrapper { harmless: true, ..wrapper("nohup", "", "") },
    Wrapper { harmless: true, ..wrapper("stdbuf", "", "-i -o -e") },
    Wrapper { harmless: true, ..wrapper("time", "-p", "") },
    Wrapper { operands: 1, ..wrapper("chroot", "", "") },
    Wrapper {
        operands: 1,
        ..wrapper("chrt", "-b -f -i -o -r --batch --fifo --idle --other --rr", "")
    },
    Wrapper { operands: 1, ..wrapper("gosu", "", "") },
    Wrapper { operands: 1, ..wrapper("su-exec", "", "") },
    Wrapper { operands: 1, ..wrapper("flock", "-n -s -x", "-w") },
    Wrapper { operands: 1, ..wrapper("taskset", "-c", "") },
    wrapper("builtin", "", ""),
    wrapper("busybox", "", ""),
    wrapper("caffeinate", "-d -i -s", "-t"),
    wrapper("command", "-p -v -V", ""),
    wrapper("doas", "-n", "-u"),
    wrapper("dumb-init", "", ""),
    wrapper("eatmydata", "", ""),
    wrapper("env", "-i -0 -v --ignore-environment", "-u --unset"),
    wrapper("exec", "-c -l", "-a"),
    wrapper("fakeroot", "", ""),
    wrapper("ionice", "-t", "-c -n"),
    wrapper("ltrace", "-c -f -S", "-e -o -s"),
    wrapper("nsenter", "-a -i -m -n -p -U -u", "-t --target"),
    wrapper("numactl", "-l", "-C -m -N"),
    wrapper("prlimit", "--as --core --cpu --fsize --nofile --nproc --stack", ""),
    wrapper("proxychains", "-q", "-f"),
    wrapper("proxychains4", "-q", "-f"),
    wrapper("rlwrap", "", ""),
    wrapper("setpriv", "--clear-groups --init-groups --nnp --no-new-privs", "--regid --reuid"),
    wrapper("setsid", "-f -w", ""),
    wrapper("strace", "-c -f", "-e -o -s"),
    wrapper("sudo", "-A -b -E -H -k -n -S --preserve-env", "-g -p -u --group --user"),
    wrapper("tini", "-g -s", ""),
    wrapper("torsocks", "", ""),
    wrapper("toybox", "", ""),
    wrapper("unbuffer", "-p", ""),
    wrapper(
        "unshare",
        "-f -i -m -n -p -r -U -u --fork --map-root-user --mount --net --pid --user",
        "",
    ),
    wrapper("valgrind", "-q -v --error-exitcode --leak-check --tool", ""),
    wrapper("watch", "-d -t", "-n --interval"),
    wrapper(
        "xargs",
        "-0 -r -t -x --null --no-run-if-empty --verbose",
        "-a -d -E -I -L -n -P -s --delimiter --max-args --max-procs",
    ),
];
