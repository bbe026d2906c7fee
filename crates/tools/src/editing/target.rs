//! The file that a call changes: checked and loaded first, then saved in one step.

use std::io::Read as _;
use std::path::Path;

use cap_std::fs::Metadata;
use fleet_protocol::ToolOutput;
use rustix::fs::{Access, AtFlags, accessat};

use super::encoding::Encoding;
use crate::blocking::Cancel;
use crate::fingerprint::Fingerprint;
use crate::limits::MAX_EDITED_FILE_BYTES;
use crate::page::show_path;
use crate::text::is_binary;
use crate::tool::failure;
use crate::workspace::{Destination, replace_file};
use crate::{FileError, ToolContext};

/// A path that is free, or holds a writable text file that the agent has seen as it is now.
pub(crate) struct Target {
    /// The path, as it is shown.
    pub(crate) name: String,
    /// The file's text, with its own line endings and any bytes that are not UTF-8.
    pub(crate) text: Vec<u8>,
    destination: Destination,
    encoding: Encoding,
    metadata: Option<Metadata>,
}

impl Target {
    /// Loads the file at `path`, if there is one.
    pub(crate) fn open(path: &Path, context: &ToolContext) -> Result<Self, ToolOutput> {
        let destination = context.workspace.locate(path)?;
        let name = show_path(&destination.path());
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(failure(&format!("{name}/ names a folder, not a file.")));
        }
        let mut target = Self {
            name,
            text: Vec::new(),
            destination,
            encoding: Encoding::default(),
            metadata: None,
        };
        if target.destination.exists() {
            target.load(context)?;
        }
        Ok(target)
    }

    /// Loads the file at `path`, which must exist.
    pub(crate) fn open_existing(path: &Path, context: &ToolContext) -> Result<Self, ToolOutput> {
        let target = Self::open(path, context)?;
        if target.exists() { Ok(target) } else { Err(FileError::NotFound(target.name).into()) }
    }

    /// Whether there is a file already.
    pub(crate) fn exists(&self) -> bool {
        self.metadata.is_some()
    }

    /// `content` without a byte order mark that the file will get anyway.
    pub(super) fn without_second_mark<'a>(&self, content: &'a str) -> &'a str {
        content.strip_prefix('\u{feff}').filter(|_| self.encoding.has_mark()).unwrap_or(content)
    }

    /// Refuses a new size that could not be edited again.
    pub(super) fn check_size(&self, bytes: usize) -> Result<(), ToolOutput> {
        if bytes as u64 <= MAX_EDITED_FILE_BYTES {
            return Ok(());
        }
        Err(failure(&format!("{} would be larger than {MAX_EDITED_FILE_BYTES} bytes.", self.name)))
    }

    /// Makes `text` the file's text, and adds the new version to `report`.
    pub(crate) fn save(
        &self,
        text: Vec<u8>,
        report: ToolOutput,
        cancel: &Cancel,
    ) -> Result<ToolOutput, ToolOutput> {
        let bytes = self.encoding.encode(text);
        self.check_size(bytes.len())?;
        replace_file(&self.destination, self.metadata.as_ref(), &bytes, cancel)
            .map_err(|error| failure(&format!("{} was not written: {error}.", self.name)))?;
        Ok(Fingerprint::of(&bytes).record(&self.destination.path(), report))
    }

    fn load(&mut self, context: &ToolContext) -> Result<(), ToolOutput> {
        let (place, name) = (&self.destination.place, &self.name);
        let failed = |error| FileError::from_io(&place.path, &error);
        let file = place.open_file()?;
        let metadata = file.handle.metadata().map_err(failed)?;
        if metadata.len() > MAX_EDITED_FILE_BYTES {
            let limit = MAX_EDITED_FILE_BYTES;
            return Err(FileError::TooLarge { path: name.clone(), limit }.into());
        }
        // A rename needs no right to the file itself, and root has every right, so both are looked at.
        let entry = place.path.file_name().unwrap_or_default();
        if metadata.permissions().readonly()
            || accessat(&place.folder, entry, Access::WRITE_OK, AtFlags::empty()).is_err()
        {
            return Err(failure(&format!("{name} is read-only.")));
        }

        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.handle.take(metadata.len()).read_to_end(&mut bytes).map_err(failed)?;
        let fingerprint = Fingerprint::of(&bytes);
        (self.encoding, self.text) = Encoding::decode(bytes).ok_or_else(|| {
            failure(&format!("{name} is malformed UTF-16, so it cannot be changed safely."))
        })?;
        if is_binary(&self.text) {
            return Err(failure(&format!(
                "{name} is a binary file, so it cannot be changed as text."
            )));
        }
        self.metadata = Some(metadata);
        fingerprint.check_seen(&place.path, &context.memory)
    }
}
