//! Tells source code by its name.

const EXTENSIONS: &str = "\
    asm astro bash bat c cc cjs clj cljs cmake cmd cpp cs css cts cu cxx dart el erl ex exs fish fs \
    go gradle groovy h hh hpp hs htm html java jl js jsx kt kts less lua m mjs mk ml mm mts nim nix \
    php pl pm proto ps1 psm1 py pyi pyw pyx r rb rs sass scala scss sh sol sql svelte swift tf ts \
    tsx vb vbs vue zig zsh";

/// Whether the path's extension is that of a programming language.
pub(crate) fn is_source_code(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
    })
}
