//! Which file a claim's path means.

use std::path::Path;

use fleet_diff::FileDiff;

/// A relative path without `.`, `..` or doubled slashes. Nothing if it leaves its root.
pub(crate) fn tidy(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

/// The paths that may be meant, likeliest first.
///
/// Models add `b/` or the checkout's folder, leave out folders, and use a renamed file's old name.
pub(crate) fn meanings(claimed: &str, checkout: &Path, files: &[FileDiff]) -> Vec<String> {
    // A reused step worked in a checkout beside this one.
    let in_a_checkout = checkout.parent().and_then(|all| Path::new(claimed).strip_prefix(all).ok());
    let relative = in_a_checkout.and_then(|path| Some(path.to_str()?.split_once('/')?.1));
    let changed = |wanted: &dyn Fn(&FileDiff) -> bool| {
        let mut paths = files.iter().filter(|file| wanted(file)).map(|file| &file.path);
        paths.next().filter(|first| paths.all(|path| path == *first)).cloned()
    };
    // A patch's own names need not be tidy.
    let mut meanings = Vec::from_iter(changed(&|file| file.path == claimed));
    if let Some(path) = tidy(relative.unwrap_or(claimed)) {
        let bare = path.strip_prefix("b/").or(path.strip_prefix("a/"));
        let ending = format!("/{}", bare.unwrap_or(&path));
        meanings.push(path.clone());
        meanings.extend(changed(&|file| Some(file.path.as_str()) == bare));
        meanings.extend(changed(&|file| file.previous_path() == Some(&path)));
        meanings.extend(changed(&|file| file.path.ends_with(&ending)));
    }
    meanings.dedup();
    meanings
}

#[cfg(test)]
mod tests {
    use fleet_diff::Change;

    use super::*;

    #[test]
    fn a_path_that_is_nearly_right_finds_its_file() {
        let files = [
            FileDiff::new("src/app.py", Change::Renamed { from: "old.py".into() }),
            FileDiff::new("one/mod.rs", Change::Added),
            FileDiff::new("two/mod.rs", Change::Added),
        ];
        let meanings = |path| meanings(path, Path::new("/state/now"), &files);
        let paths = "app.py src//app.py src/../src/app.py ./src/app.py b/src/app.py old.py \
            /state/now/src/app.py /state/earlier/src/app.py";
        for path in paths.split(' ') {
            assert_eq!(meanings(path).last().unwrap(), "src/app.py", "{path}");
        }
        assert_eq!([meanings("mod.rs"), meanings("pp.py")], [["mod.rs"], ["pp.py"]]);
        assert!(meanings("../src/app.py").is_empty());
    }
}
