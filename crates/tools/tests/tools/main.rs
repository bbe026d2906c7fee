//! The tools, called as an agent calls them, on temporary folders.

mod bounds;
mod confinement;
mod edit;
mod fixture;
mod glob;
mod grants;
mod grep;
mod ignore_files;
mod media;
mod notebook;
mod planning;
mod read;
mod toolbox;
mod write;
