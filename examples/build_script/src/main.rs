//! Runs the library that `build.rs` has compiled. The program itself holds nothing of Thalweg.

use std::ffi::{c_int, c_void};

unsafe extern "C" {
    safe fn spirals_scratch_bytes() -> usize;
    fn spirals_run(inputs: *const *const c_void, outputs: *const *mut c_void, scratch: *mut c_void) -> c_int;
}

#[derive(Clone)]
#[repr(C, align(64))]
struct Line([u8; 64]);

fn main() {
    let (points, mut arms) = ([[0f32, 0.5], [0.0, -0.5]], [0i64; 2]);
    let mut scratch = vec![Line([0; 64]); spirals_scratch_bytes().div_ceil(64)];
    // SAFETY: the buffers have the types and sizes that `spirals.h` names.
    let status =
        unsafe { spirals_run(&points.as_ptr().cast(), &arms.as_mut_ptr().cast(), scratch.as_mut_ptr().cast()) };
    assert_eq!(status, 0);
    println!("{arms:?}");
}
