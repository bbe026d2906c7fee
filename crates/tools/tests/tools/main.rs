//! The tools, called as an agent calls them, on temporary folders.

mod bounds;
mod confinement;
mod fixture;
mod glob;
mod grep;
mod ignore_files;
mod read;
mod toolbox;
