//! TFLite files, from their bytes to their graph.
#![no_main]

use thalweg_fuzz::memory_cap;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _cap = memory_cap();
    let _ = thalweg_formats::tflite::read(input.to_vec().into()).and_then(|model| thalweg_tflite::meta_graph(&model));
});
