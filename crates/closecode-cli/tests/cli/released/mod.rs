//! What scripts rely on. The tables here may grow, and no entry may change or leave.

mod flags;
mod json;
mod samples;
