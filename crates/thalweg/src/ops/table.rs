// Written by scripts/op_builders.py.
op! { abs Abs(x: input; ) -> Value {} }
op! { accumulate_n_v2 AccumulateNV2(inputs: inputs; shape as "shape": Option<&[Option<usize>]>) -> Value {} }
op! { acos Acos(x: input; ) -> Value {} }
op! { acosh Acosh(x: input; ) -> Value {} }
op! { add Add(x: input, y: input; ) -> Value {} }
op! { add_many_sparse_to_tensors_map AddManySparseToTensorsMap(sparse_indices: input, sparse_values: input, sparse_shape: input; ) -> Value {container as "container": &str, shared_name as "shared_name": &str} }
op! { add_n AddN(inputs: inputs; ) -> Value {} }
op! { add_sparse_to_tensors_map AddSparseToTensorsMap(sparse_indices: input, sparse_values: input, sparse_shape: input; ) -> Value {container as "container": &str, shared_name as "shared_name": &str} }
op! { add_v2 AddV2(x: input, y: input; ) -> Value {} }
op! { adjust_contrastv2 AdjustContrastv2(images: input, contrast_factor: input; ) -> Value {} }
op! { adjust_hue AdjustHue(images: input, delta: input; ) -> Value {} }
op! { adjust_saturation AdjustSaturation(images: input, scale: input; ) -> Value {} }
op! { all All(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { all_candidate_sampler AllCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { angle Angle(input: input; ) -> Value {tout as "Tout": DType} }
op! { anonymous_hash_table AnonymousHashTable(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {} }
op! { anonymous_mutable_dense_hash_table AnonymousMutableDenseHashTable(empty_key: input, deleted_key: input; value_dtype as "value_dtype": DType) -> Value {value_shape as "value_shape": Option<&[Option<usize>]>, initial_num_buckets as "initial_num_buckets": i64, max_load_factor as "max_load_factor": f32} }
op! { anonymous_mutable_hash_table AnonymousMutableHashTable(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {} }
op! { anonymous_mutable_hash_table_of_tensors AnonymousMutableHashTableOfTensors(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {value_shape as "value_shape": Option<&[Option<usize>]>} }
op! { any Any(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { approx_top_k ApproxTopK(input: input; k as "k": i64) -> [Value; 2] {reduction_dimension as "reduction_dimension": i64, recall_target as "recall_target": f32, is_max_k as "is_max_k": bool, reduction_input_size_override as "reduction_input_size_override": i64, aggregate_to_topk as "aggregate_to_topk": bool} }
op! { approximate_equal ApproximateEqual(x: input, y: input; ) -> Value {tolerance as "tolerance": f32} }
op! { arg_max ArgMax(input: input, dimension: input; ) -> Value {output_type as "output_type": DType} }
op! { arg_min ArgMin(input: input, dimension: input; ) -> Value {output_type as "output_type": DType} }
op! { as_string AsString(input: input; ) -> Value {precision as "precision": i64, scientific as "scientific": bool, shortest as "shortest": bool, width as "width": i64, fill as "fill": &str} }
op! { asin Asin(x: input; ) -> Value {} }
op! { asinh Asinh(x: input; ) -> Value {} }
op! { assert Assert(condition: input, data: inputs; ) -> Result<()> {summarize as "summarize": i64} }
op! { assign_add_variable_op AssignAddVariableOp(resource: input, value: input; ) -> Result<()> {} }
op! { assign_sub_variable_op AssignSubVariableOp(resource: input, value: input; ) -> Result<()> {} }
op! { assign_variable_op AssignVariableOp(resource: input, value: input; ) -> Result<()> {validate_shape as "validate_shape": bool} }
op! { atan Atan(x: input; ) -> Value {} }
op! { atan2 Atan2(y: input, x: input; ) -> Value {} }
op! { atanh Atanh(x: input; ) -> Value {} }
op! { audio_spectrogram AudioSpectrogram(input: input; window_size as "window_size": i64, stride as "stride": i64) -> Value {magnitude_squared as "magnitude_squared": bool} }
op! { avg_pool AvgPool(value: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { avg_pool3d AvgPool3D(input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { avg_pool3d_grad AvgPool3DGrad(orig_input_shape: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { avg_pool_grad AvgPoolGrad(orig_input_shape: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { banded_triangular_solve BandedTriangularSolve(matrix: input, rhs: input; ) -> Value {lower as "lower": bool, adjoint as "adjoint": bool} }
op! { batch_mat_mul BatchMatMul(x: input, y: input; ) -> Value {adj_x as "adj_x": bool, adj_y as "adj_y": bool, grad_x as "grad_x": bool, grad_y as "grad_y": bool} }
op! { batch_mat_mul_v2 BatchMatMulV2(x: input, y: input; ) -> Value {adj_x as "adj_x": bool, adj_y as "adj_y": bool, grad_x as "grad_x": bool, grad_y as "grad_y": bool} }
op! { batch_mat_mul_v3 BatchMatMulV3(x: input, y: input; tout as "Tout": DType) -> Value {adj_x as "adj_x": bool, adj_y as "adj_y": bool, grad_x as "grad_x": bool, grad_y as "grad_y": bool} }
op! { batch_to_space BatchToSpace(input: input, crops: input; block_size as "block_size": i64) -> Value {} }
op! { batch_to_space_nd BatchToSpaceND(input: input, block_shape: input, crops: input; ) -> Value {} }
op! { bessel_i0 BesselI0(x: input; ) -> Value {} }
op! { bessel_i0e BesselI0e(x: input; ) -> Value {} }
op! { bessel_i1 BesselI1(x: input; ) -> Value {} }
op! { bessel_i1e BesselI1e(x: input; ) -> Value {} }
op! { bessel_j0 BesselJ0(x: input; ) -> Value {} }
op! { bessel_j1 BesselJ1(x: input; ) -> Value {} }
op! { bessel_k0 BesselK0(x: input; ) -> Value {} }
op! { bessel_k0e BesselK0e(x: input; ) -> Value {} }
op! { bessel_k1 BesselK1(x: input; ) -> Value {} }
op! { bessel_k1e BesselK1e(x: input; ) -> Value {} }
op! { bessel_y0 BesselY0(x: input; ) -> Value {} }
op! { bessel_y1 BesselY1(x: input; ) -> Value {} }
op! { betainc Betainc(a: input, b: input, x: input; ) -> Value {} }
op! { bias_add BiasAdd(value: input, bias: input; ) -> Value {data_format as "data_format": &str} }
op! { bias_add_grad BiasAddGrad(out_backprop: input; ) -> Value {data_format as "data_format": &str} }
op! { bias_add_v1 BiasAddV1(value: input, bias: input; ) -> Value {} }
op! { bincount Bincount(arr: input, size: input, weights: input; ) -> Value {} }
op! { bitcast Bitcast(input: input; type_ as "type": DType) -> Value {} }
op! { bitwise_and BitwiseAnd(x: input, y: input; ) -> Value {} }
op! { bitwise_or BitwiseOr(x: input, y: input; ) -> Value {} }
op! { bitwise_xor BitwiseXor(x: input, y: input; ) -> Value {} }
op! { block_lstm BlockLSTM(seq_len_max: input, x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input; ) -> [Value; 7] {forget_bias as "forget_bias": f32, cell_clip as "cell_clip": f32, use_peephole as "use_peephole": bool} }
op! { block_lstm_grad BlockLSTMGrad(seq_len_max: input, x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input, i: input, cs: input, f: input, o: input, ci: input, co: input, h: input, cs_grad: input, h_grad: input; use_peephole as "use_peephole": bool) -> [Value; 8] {} }
op! { block_lstm_grad_v2 BlockLSTMGradV2(seq_len_max: input, x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input, i: input, cs: input, f: input, o: input, ci: input, co: input, h: input, cs_grad: input, h_grad: input; use_peephole as "use_peephole": bool) -> [Value; 8] {} }
op! { block_lstm_v2 BlockLSTMV2(seq_len_max: input, x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input; ) -> [Value; 7] {cell_clip as "cell_clip": f32, use_peephole as "use_peephole": bool} }
op! { broadcast_args BroadcastArgs(s0: input, s1: input; ) -> Value {} }
op! { broadcast_gradient_args BroadcastGradientArgs(s0: input, s1: input; ) -> [Value; 2] {} }
op! { broadcast_to BroadcastTo(input: input, shape: input; ) -> Value {} }
op! { bucketize Bucketize(input: input; boundaries as "boundaries": &[f32]) -> Value {} }
op! { ctc_beam_search_decoder CTCBeamSearchDecoder(inputs: input, sequence_length: input; beam_width as "beam_width": i64, top_paths as "top_paths": i64) -> Result<Vec<Value>> {merge_repeated as "merge_repeated": bool} }
op! { ctc_greedy_decoder CTCGreedyDecoder(inputs: input, sequence_length: input; ) -> [Value; 4] {merge_repeated as "merge_repeated": bool, blank_index as "blank_index": i64} }
op! { ctc_loss CTCLoss(inputs: input, labels_indices: input, labels_values: input, sequence_length: input; ) -> [Value; 2] {preprocess_collapse_repeated as "preprocess_collapse_repeated": bool, ctc_merge_repeated as "ctc_merge_repeated": bool, ignore_longer_outputs_than_inputs as "ignore_longer_outputs_than_inputs": bool} }
op! { cast Cast(x: input; dst_t as "DstT": DType) -> Value {truncate as "Truncate": bool} }
op! { ceil Ceil(x: input; ) -> Value {} }
op! { check_numerics CheckNumerics(tensor: input; message as "message": &str) -> Value {} }
op! { check_numerics_v2 CheckNumericsV2(tensor: input; message as "message": &str) -> Value {} }
op! { cholesky Cholesky(input: input; ) -> Value {} }
op! { clip_by_value ClipByValue(t: input, clip_value_min: input, clip_value_max: input; ) -> Value {} }
op! { combined_non_max_suppression CombinedNonMaxSuppression(boxes: input, scores: input, max_output_size_per_class: input, max_total_size: input, iou_threshold: input, score_threshold: input; ) -> [Value; 4] {pad_per_class as "pad_per_class": bool, clip_boxes as "clip_boxes": bool} }
op! { complex Complex(real: input, imag: input; ) -> Value {tout as "Tout": DType} }
op! { complex_abs ComplexAbs(x: input; ) -> Value {tout as "Tout": DType} }
op! { compute_accidental_hits ComputeAccidentalHits(true_classes: input, sampled_candidates: input; num_true as "num_true": i64) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { concat Concat(concat_dim: input, values: inputs; ) -> Value {} }
op! { concat_offset ConcatOffset(concat_dim: input, shape: inputs; ) -> Result<Vec<Value>> {} }
op! { concat_v2 ConcatV2(values: inputs, axis: input; ) -> Value {} }
op! { conj Conj(input: input; ) -> Value {} }
op! { conjugate_transpose ConjugateTranspose(x: input, perm: input; ) -> Value {} }
op! { conv Conv(input: input, filter: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64], batch_dims as "batch_dims": i64, groups as "groups": i64} }
op! { conv2d Conv2D(input: input, filter: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {use_cudnn_on_gpu as "use_cudnn_on_gpu": bool, explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv2d_backprop_filter Conv2DBackpropFilter(input: input, filter_sizes: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {use_cudnn_on_gpu as "use_cudnn_on_gpu": bool, explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv2d_backprop_filter_v2 Conv2DBackpropFilterV2(input: input, filter: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {use_cudnn_on_gpu as "use_cudnn_on_gpu": bool, explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv2d_backprop_input Conv2DBackpropInput(input_sizes: input, filter: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {use_cudnn_on_gpu as "use_cudnn_on_gpu": bool, explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv2d_backprop_input_v2 Conv2DBackpropInputV2(input: input, filter: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {use_cudnn_on_gpu as "use_cudnn_on_gpu": bool, explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv3d Conv3D(input: input, filter: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv3d_backprop_filter_v2 Conv3DBackpropFilterV2(input: input, filter_sizes: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { conv3d_backprop_input_v2 Conv3DBackpropInputV2(input_sizes: input, filter: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { cos Cos(x: input; ) -> Value {} }
op! { cosh Cosh(x: input; ) -> Value {} }
op! { crop_and_resize CropAndResize(image: input, boxes: input, box_ind: input, crop_size: input; ) -> Value {method as "method": &str, extrapolation_value as "extrapolation_value": f32} }
op! { crop_and_resize_grad_boxes CropAndResizeGradBoxes(grads: input, image: input, boxes: input, box_ind: input; ) -> Value {method as "method": &str} }
op! { crop_and_resize_grad_image CropAndResizeGradImage(grads: input, boxes: input, box_ind: input, image_size: input; t as "T": DType) -> Value {method as "method": &str} }
op! { cross Cross(a: input, b: input; ) -> Value {} }
op! { cumprod Cumprod(x: input, axis: input; ) -> Value {exclusive as "exclusive": bool, reverse as "reverse": bool} }
op! { cumsum Cumsum(x: input, axis: input; ) -> Value {exclusive as "exclusive": bool, reverse as "reverse": bool} }
op! { cumulative_logsumexp CumulativeLogsumexp(x: input, axis: input; ) -> Value {exclusive as "exclusive": bool, reverse as "reverse": bool} }
op! { data_format_dim_map DataFormatDimMap(x: input; ) -> Value {src_format as "src_format": &str, dst_format as "dst_format": &str} }
op! { data_format_vec_permute DataFormatVecPermute(x: input; ) -> Value {src_format as "src_format": &str, dst_format as "dst_format": &str} }
op! { dawsn Dawsn(x: input; ) -> Value {} }
op! { decode_and_crop_jpeg DecodeAndCropJpeg(contents: input, crop_window: input; ) -> Value {channels as "channels": i64, ratio as "ratio": i64, fancy_upscaling as "fancy_upscaling": bool, try_recover_truncated as "try_recover_truncated": bool, acceptable_fraction as "acceptable_fraction": f32, dct_method as "dct_method": &str} }
op! { decode_base64 DecodeBase64(input: input; ) -> Value {} }
op! { decode_bmp DecodeBmp(contents: input; ) -> Value {channels as "channels": i64} }
op! { decode_csv DecodeCSV(records: input, record_defaults: inputs; ) -> Result<Vec<Value>> {field_delim as "field_delim": &str, use_quote_delim as "use_quote_delim": bool, na_value as "na_value": &str, select_cols as "select_cols": &[i64]} }
op! { decode_compressed DecodeCompressed(bytes: input; ) -> Value {compression_type as "compression_type": &str} }
op! { decode_gif DecodeGif(contents: input; ) -> Value {} }
op! { decode_image DecodeImage(contents: input; ) -> Value {channels as "channels": i64, dtype as "dtype": DType, expand_animations as "expand_animations": bool} }
op! { decode_jpeg DecodeJpeg(contents: input; ) -> Value {channels as "channels": i64, ratio as "ratio": i64, fancy_upscaling as "fancy_upscaling": bool, try_recover_truncated as "try_recover_truncated": bool, acceptable_fraction as "acceptable_fraction": f32, dct_method as "dct_method": &str} }
op! { decode_padded_raw DecodePaddedRaw(input_bytes: input, fixed_length: input; out_type as "out_type": DType) -> Value {little_endian as "little_endian": bool} }
op! { decode_png DecodePng(contents: input; ) -> Value {channels as "channels": i64, dtype as "dtype": DType} }
op! { decode_raw DecodeRaw(bytes: input; out_type as "out_type": DType) -> Value {little_endian as "little_endian": bool} }
op! { decode_wav DecodeWav(contents: input; ) -> [Value; 2] {desired_channels as "desired_channels": i64, desired_samples as "desired_samples": i64} }
op! { decode_web_p DecodeWebP(contents: input; ) -> Value {channels as "channels": i64, dtype as "dtype": DType} }
op! { deep_copy DeepCopy(x: input; ) -> Value {} }
op! { dense_bincount DenseBincount(input: input, size: input, weights: input; ) -> Value {binary_output as "binary_output": bool} }
op! { dense_count_sparse_output DenseCountSparseOutput(values: input, weights: input; binary_output as "binary_output": bool) -> [Value; 3] {minlength as "minlength": i64, maxlength as "maxlength": i64} }
op! { dense_to_dense_set_operation DenseToDenseSetOperation(set1: input, set2: input; set_operation as "set_operation": &str) -> [Value; 3] {validate_indices as "validate_indices": bool} }
op! { dense_to_sparse_set_operation DenseToSparseSetOperation(set1: input, set2_indices: input, set2_values: input, set2_shape: input; set_operation as "set_operation": &str) -> [Value; 3] {validate_indices as "validate_indices": bool} }
op! { depth_to_space DepthToSpace(input: input; block_size as "block_size": i64) -> Value {data_format as "data_format": &str} }
op! { depthwise_conv2d_native DepthwiseConv2dNative(input: input, filter: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { depthwise_conv2d_native_backprop_filter DepthwiseConv2dNativeBackpropFilter(input: input, filter_sizes: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { depthwise_conv2d_native_backprop_input DepthwiseConv2dNativeBackpropInput(input_sizes: input, filter: input, out_backprop: input; strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str, dilations as "dilations": &[i64]} }
op! { dequantize Dequantize(input: input, min_range: input, max_range: input; ) -> Value {mode as "mode": &str, narrow_range as "narrow_range": bool, axis as "axis": i64, dtype as "dtype": DType} }
op! { deserialize_many_sparse DeserializeManySparse(serialized_sparse: input; dtype as "dtype": DType) -> [Value; 3] {} }
op! { deserialize_sparse DeserializeSparse(serialized_sparse: input; dtype as "dtype": DType) -> [Value; 3] {} }
op! { destroy_resource_op DestroyResourceOp(resource: input; ) -> Result<()> {ignore_lookup_error as "ignore_lookup_error": bool} }
op! { device_index DeviceIndex(; device_names as "device_names": &[&str]) -> Value {} }
op! { diag Diag(diagonal: input; ) -> Value {} }
op! { diag_part DiagPart(input: input; ) -> Value {} }
op! { digamma Digamma(x: input; ) -> Value {} }
op! { dilation2d Dilation2D(input: input, filter: input; strides as "strides": &[i64], rates as "rates": &[i64], padding as "padding": &str) -> Value {} }
op! { dilation2d_backprop_filter Dilation2DBackpropFilter(input: input, filter: input, out_backprop: input; strides as "strides": &[i64], rates as "rates": &[i64], padding as "padding": &str) -> Value {} }
op! { dilation2d_backprop_input Dilation2DBackpropInput(input: input, filter: input, out_backprop: input; strides as "strides": &[i64], rates as "rates": &[i64], padding as "padding": &str) -> Value {} }
op! { disable_copy_on_read DisableCopyOnRead(resource: input; ) -> Result<()> {} }
op! { div Div(x: input, y: input; ) -> Value {} }
op! { div_no_nan DivNoNan(x: input, y: input; ) -> Value {} }
op! { draw_bounding_boxes DrawBoundingBoxes(images: input, boxes: input; ) -> Value {} }
op! { draw_bounding_boxes_v2 DrawBoundingBoxesV2(images: input, boxes: input, colors: input; ) -> Value {} }
op! { dynamic_partition DynamicPartition(data: input, partitions: input; num_partitions as "num_partitions": i64) -> Result<Vec<Value>> {} }
op! { dynamic_stitch DynamicStitch(indices: inputs, data: inputs; ) -> Value {} }
op! { edit_distance EditDistance(hypothesis_indices: input, hypothesis_values: input, hypothesis_shape: input, truth_indices: input, truth_values: input, truth_shape: input; ) -> Value {normalize as "normalize": bool} }
op! { eig Eig(input: input; tout as "Tout": DType) -> [Value; 2] {compute_v as "compute_v": bool} }
op! { einsum Einsum(inputs: inputs; equation as "equation": &str) -> Value {} }
op! { elu Elu(features: input; ) -> Value {} }
op! { elu_grad EluGrad(gradients: input, outputs: input; ) -> Value {} }
op! { empty Empty(shape: input; dtype as "dtype": DType) -> Value {init as "init": bool} }
op! { empty_tensor_list EmptyTensorList(element_shape: input, max_num_elements: input; element_dtype as "element_dtype": DType) -> Value {} }
op! { empty_tensor_map EmptyTensorMap(; ) -> Value {} }
op! { encode_base64 EncodeBase64(input: input; ) -> Value {pad as "pad": bool} }
op! { encode_jpeg EncodeJpeg(image: input; ) -> Value {format as "format": &str, quality as "quality": i64, progressive as "progressive": bool, optimize_size as "optimize_size": bool, chroma_downsampling as "chroma_downsampling": bool, density_unit as "density_unit": &str, x_density as "x_density": i64, y_density as "y_density": i64, xmp_metadata as "xmp_metadata": &str} }
op! { encode_jpeg_variable_quality EncodeJpegVariableQuality(images: input, quality: input; ) -> Value {} }
op! { encode_png EncodePng(image: input; ) -> Value {compression as "compression": i64} }
op! { encode_wav EncodeWav(audio: input, sample_rate: input; ) -> Value {} }
op! { ensure_shape EnsureShape(input: input; shape as "shape": Option<&[Option<usize>]>) -> Value {} }
op! { equal Equal(x: input, y: input; ) -> Value {incompatible_shape_error as "incompatible_shape_error": bool} }
op! { erf Erf(x: input; ) -> Value {} }
op! { erfc Erfc(x: input; ) -> Value {} }
op! { erfinv Erfinv(x: input; ) -> Value {} }
op! { euclidean_norm EuclideanNorm(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { exp Exp(x: input; ) -> Value {} }
op! { expand_dims ExpandDims(input: input, dim: input; ) -> Value {} }
op! { expint Expint(x: input; ) -> Value {} }
op! { expm1 Expm1(x: input; ) -> Value {} }
op! { extract_glimpse ExtractGlimpse(input: input, size: input, offsets: input; ) -> Value {centered as "centered": bool, normalized as "normalized": bool, uniform_noise as "uniform_noise": bool, noise as "noise": &str} }
op! { extract_glimpse_v2 ExtractGlimpseV2(input: input, size: input, offsets: input; ) -> Value {centered as "centered": bool, normalized as "normalized": bool, uniform_noise as "uniform_noise": bool, noise as "noise": &str} }
op! { extract_image_patches ExtractImagePatches(images: input; ksizes as "ksizes": &[i64], strides as "strides": &[i64], rates as "rates": &[i64], padding as "padding": &str) -> Value {} }
op! { extract_jpeg_shape ExtractJpegShape(contents: input; ) -> Value {output_type as "output_type": DType} }
op! { extract_volume_patches ExtractVolumePatches(input: input; ksizes as "ksizes": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {} }
op! { fft FFT(input: input; ) -> Value {} }
op! { fft2d FFT2D(input: input; ) -> Value {} }
op! { fft3d FFT3D(input: input; ) -> Value {} }
op! { fake_param FakeParam(; dtype as "dtype": DType, shape as "shape": Option<&[Option<usize>]>) -> Value {} }
op! { fake_quant_with_min_max_args FakeQuantWithMinMaxArgs(inputs: input; ) -> Value {min as "min": f32, max as "max": f32, num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fake_quant_with_min_max_args_gradient FakeQuantWithMinMaxArgsGradient(gradients: input, inputs: input; ) -> Value {min as "min": f32, max as "max": f32, num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fake_quant_with_min_max_vars FakeQuantWithMinMaxVars(inputs: input, min: input, max: input; ) -> Value {num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fake_quant_with_min_max_vars_gradient FakeQuantWithMinMaxVarsGradient(gradients: input, inputs: input, min: input, max: input; ) -> [Value; 3] {num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fake_quant_with_min_max_vars_per_channel FakeQuantWithMinMaxVarsPerChannel(inputs: input, min: input, max: input; ) -> Value {num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fake_quant_with_min_max_vars_per_channel_gradient FakeQuantWithMinMaxVarsPerChannelGradient(gradients: input, inputs: input, min: input, max: input; ) -> [Value; 3] {num_bits as "num_bits": i64, narrow_range as "narrow_range": bool} }
op! { fill Fill(dims: input, value: input; ) -> Value {} }
op! { fingerprint Fingerprint(data: input, method: input; ) -> Value {} }
op! { fixed_unigram_candidate_sampler FixedUnigramCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool, range_max as "range_max": i64) -> [Value; 3] {vocab_file as "vocab_file": &str, distortion as "distortion": f32, num_reserved_ids as "num_reserved_ids": i64, num_shards as "num_shards": i64, shard as "shard": i64, unigrams as "unigrams": &[f32], seed as "seed": i64, seed2 as "seed2": i64} }
op! { floor Floor(x: input; ) -> Value {} }
op! { floor_div FloorDiv(x: input, y: input; ) -> Value {} }
op! { floor_mod FloorMod(x: input, y: input; ) -> Value {} }
op! { fractional_avg_pool FractionalAvgPool(value: input; pooling_ratio as "pooling_ratio": &[f32]) -> [Value; 3] {pseudo_random as "pseudo_random": bool, overlapping as "overlapping": bool, deterministic as "deterministic": bool, seed as "seed": i64, seed2 as "seed2": i64} }
op! { fractional_avg_pool_grad FractionalAvgPoolGrad(orig_input_tensor_shape: input, out_backprop: input, row_pooling_sequence: input, col_pooling_sequence: input; ) -> Value {overlapping as "overlapping": bool} }
op! { fractional_max_pool FractionalMaxPool(value: input; pooling_ratio as "pooling_ratio": &[f32]) -> [Value; 3] {pseudo_random as "pseudo_random": bool, overlapping as "overlapping": bool, deterministic as "deterministic": bool, seed as "seed": i64, seed2 as "seed2": i64} }
op! { fractional_max_pool_grad FractionalMaxPoolGrad(orig_input: input, orig_output: input, out_backprop: input, row_pooling_sequence: input, col_pooling_sequence: input; ) -> Value {overlapping as "overlapping": bool} }
op! { fresnel_cos FresnelCos(x: input; ) -> Value {} }
op! { fresnel_sin FresnelSin(x: input; ) -> Value {} }
op! { fused_batch_norm FusedBatchNorm(x: input, scale: input, offset: input, mean: input, variance: input; ) -> [Value; 5] {epsilon as "epsilon": f32, exponential_avg_factor as "exponential_avg_factor": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_batch_norm_grad FusedBatchNormGrad(y_backprop: input, x: input, scale: input, reserve_space_1: input, reserve_space_2: input; ) -> [Value; 5] {epsilon as "epsilon": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_batch_norm_grad_v2 FusedBatchNormGradV2(y_backprop: input, x: input, scale: input, reserve_space_1: input, reserve_space_2: input; ) -> [Value; 5] {epsilon as "epsilon": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_batch_norm_grad_v3 FusedBatchNormGradV3(y_backprop: input, x: input, scale: input, reserve_space_1: input, reserve_space_2: input, reserve_space_3: input; ) -> [Value; 5] {epsilon as "epsilon": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_batch_norm_v2 FusedBatchNormV2(x: input, scale: input, offset: input, mean: input, variance: input; ) -> [Value; 5] {epsilon as "epsilon": f32, exponential_avg_factor as "exponential_avg_factor": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_batch_norm_v3 FusedBatchNormV3(x: input, scale: input, offset: input, mean: input, variance: input; ) -> [Value; 6] {epsilon as "epsilon": f32, exponential_avg_factor as "exponential_avg_factor": f32, data_format as "data_format": &str, is_training as "is_training": bool} }
op! { fused_pad_conv2d FusedPadConv2D(input: input, paddings: input, filter: input; mode as "mode": &str, strides as "strides": &[i64], padding as "padding": &str) -> Value {} }
op! { fused_resize_and_pad_conv2d FusedResizeAndPadConv2D(input: input, size: input, paddings: input, filter: input; mode as "mode": &str, strides as "strides": &[i64], padding as "padding": &str) -> Value {resize_align_corners as "resize_align_corners": bool} }
op! { gru_block_cell GRUBlockCell(x: input, h_prev: input, w_ru: input, w_c: input, b_ru: input, b_c: input; ) -> [Value; 4] {} }
op! { gru_block_cell_grad GRUBlockCellGrad(x: input, h_prev: input, w_ru: input, w_c: input, b_ru: input, b_c: input, r: input, u: input, c: input, d_h: input; ) -> [Value; 4] {} }
op! { gather Gather(params: input, indices: input; ) -> Value {validate_indices as "validate_indices": bool} }
op! { gather_nd GatherNd(params: input, indices: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { gather_v2 GatherV2(params: input, indices: input, axis: input; ) -> Value {batch_dims as "batch_dims": i64} }
op! { greater Greater(x: input, y: input; ) -> Value {} }
op! { greater_equal GreaterEqual(x: input, y: input; ) -> Value {} }
op! { guarantee_const GuaranteeConst(input: input; ) -> Value {} }
op! { hsv_to_rgb HSVToRGB(images: input; ) -> Value {} }
op! { hash_table_v2 HashTableV2(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {container as "container": &str, shared_name as "shared_name": &str, use_node_name_sharing as "use_node_name_sharing": bool} }
op! { histogram_fixed_width HistogramFixedWidth(values: input, value_range: input, nbins: input; ) -> Value {dtype as "dtype": DType} }
op! { ifft IFFT(input: input; ) -> Value {} }
op! { ifft2d IFFT2D(input: input; ) -> Value {} }
op! { ifft3d IFFT3D(input: input; ) -> Value {} }
op! { irfft IRFFT(input: input, fft_length: input; ) -> Value {treal as "Treal": DType} }
op! { irfft2d IRFFT2D(input: input, fft_length: input; ) -> Value {treal as "Treal": DType} }
op! { irfft3d IRFFT3D(input: input, fft_length: input; ) -> Value {treal as "Treal": DType} }
op! { identity Identity(input: input; ) -> Value {} }
op! { identity_n IdentityN(input: inputs; ) -> Result<Vec<Value>> {} }
op! { igamma Igamma(a: input, x: input; ) -> Value {} }
op! { igamma_grad_a IgammaGradA(a: input, x: input; ) -> Value {} }
op! { igammac Igammac(a: input, x: input; ) -> Value {} }
op! { imag Imag(input: input; ) -> Value {tout as "Tout": DType} }
op! { image_projective_transform_v2 ImageProjectiveTransformV2(images: input, transforms: input, output_shape: input; interpolation as "interpolation": &str) -> Value {fill_mode as "fill_mode": &str} }
op! { image_projective_transform_v3 ImageProjectiveTransformV3(images: input, transforms: input, output_shape: input, fill_value: input; interpolation as "interpolation": &str) -> Value {fill_mode as "fill_mode": &str} }
op! { in_top_k InTopK(predictions: input, targets: input; k as "k": i64) -> Value {} }
op! { in_top_k_v2 InTopKV2(predictions: input, targets: input, k: input; ) -> Value {} }
op! { initialize_table_from_text_file_v2 InitializeTableFromTextFileV2(table_handle: input, filename: input; key_index as "key_index": i64, value_index as "value_index": i64) -> Result<()> {vocab_size as "vocab_size": i64, delimiter as "delimiter": &str, offset as "offset": i64} }
op! { initialize_table_v2 InitializeTableV2(table_handle: input, keys: input, values: input; ) -> Result<()> {} }
op! { inplace_add InplaceAdd(x: input, i: input, v: input; ) -> Value {} }
op! { inplace_sub InplaceSub(x: input, i: input, v: input; ) -> Value {} }
op! { inplace_update InplaceUpdate(x: input, i: input, v: input; ) -> Value {} }
op! { inv Inv(x: input; ) -> Value {} }
op! { inv_grad InvGrad(y: input, dy: input; ) -> Value {} }
op! { invert Invert(x: input; ) -> Value {} }
op! { invert_permutation InvertPermutation(x: input; ) -> Value {} }
op! { is_finite IsFinite(x: input; ) -> Value {} }
op! { is_inf IsInf(x: input; ) -> Value {} }
op! { is_nan IsNan(x: input; ) -> Value {} }
op! { isotonic_regression IsotonicRegression(input: input; ) -> [Value; 2] {output_dtype as "output_dtype": DType} }
op! { l2_loss L2Loss(t: input; ) -> Value {} }
op! { lrn LRN(input: input; ) -> Value {depth_radius as "depth_radius": i64, bias as "bias": f32, alpha as "alpha": f32, beta as "beta": f32} }
op! { lrn_grad LRNGrad(input_grads: input, input_image: input, output_image: input; ) -> Value {depth_radius as "depth_radius": i64, bias as "bias": f32, alpha as "alpha": f32, beta as "beta": f32} }
op! { lstm_block_cell LSTMBlockCell(x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input; ) -> [Value; 7] {forget_bias as "forget_bias": f32, cell_clip as "cell_clip": f32, use_peephole as "use_peephole": bool} }
op! { lstm_block_cell_grad LSTMBlockCellGrad(x: input, cs_prev: input, h_prev: input, w: input, wci: input, wcf: input, wco: input, b: input, i: input, cs: input, f: input, o: input, ci: input, co: input, cs_grad: input, h_grad: input; use_peephole as "use_peephole": bool) -> [Value; 5] {} }
op! { leaky_relu LeakyRelu(features: input; ) -> Value {alpha as "alpha": f32} }
op! { leaky_relu_grad LeakyReluGrad(gradients: input, features: input; ) -> Value {alpha as "alpha": f32} }
op! { learned_unigram_candidate_sampler LearnedUnigramCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool, range_max as "range_max": i64) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { left_shift LeftShift(x: input, y: input; ) -> Value {} }
op! { less Less(x: input, y: input; ) -> Value {} }
op! { less_equal LessEqual(x: input, y: input; ) -> Value {} }
op! { lgamma Lgamma(x: input; ) -> Value {} }
op! { lin_space LinSpace(start: input, stop: input, num: input; ) -> Value {} }
op! { list_diff ListDiff(x: input, y: input; ) -> [Value; 2] {out_idx as "out_idx": DType} }
op! { log Log(x: input; ) -> Value {} }
op! { log1p Log1p(x: input; ) -> Value {} }
op! { log_matrix_determinant LogMatrixDeterminant(input: input; ) -> [Value; 2] {} }
op! { log_softmax LogSoftmax(logits: input; ) -> Value {} }
op! { log_uniform_candidate_sampler LogUniformCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool, range_max as "range_max": i64) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { logical_and LogicalAnd(x: input, y: input; ) -> Value {} }
op! { logical_not LogicalNot(x: input; ) -> Value {} }
op! { logical_or LogicalOr(x: input, y: input; ) -> Value {} }
op! { lookup_table_export_v2 LookupTableExportV2(table_handle: input; tkeys as "Tkeys": DType, tvalues as "Tvalues": DType) -> [Value; 2] {} }
op! { lookup_table_find_v2 LookupTableFindV2(table_handle: input, keys: input, default_value: input; ) -> Value {} }
op! { lookup_table_import_v2 LookupTableImportV2(table_handle: input, keys: input, values: input; ) -> Result<()> {} }
op! { lookup_table_insert_v2 LookupTableInsertV2(table_handle: input, keys: input, values: input; ) -> Result<()> {} }
op! { lookup_table_remove_v2 LookupTableRemoveV2(table_handle: input, keys: input; ) -> Result<()> {} }
op! { lookup_table_size_v2 LookupTableSizeV2(table_handle: input; ) -> Value {} }
op! { lower_bound LowerBound(sorted_inputs: input, values: input; ) -> Value {out_type as "out_type": DType} }
op! { lu Lu(input: input; ) -> [Value; 2] {output_idx_type as "output_idx_type": DType} }
op! { mat_mul MatMul(a: input, b: input; ) -> Value {transpose_a as "transpose_a": bool, transpose_b as "transpose_b": bool, grad_a as "grad_a": bool, grad_b as "grad_b": bool} }
op! { matrix_band_part MatrixBandPart(input: input, num_lower: input, num_upper: input; ) -> Value {} }
op! { matrix_determinant MatrixDeterminant(input: input; ) -> Value {} }
op! { matrix_diag MatrixDiag(diagonal: input; ) -> Value {} }
op! { matrix_diag_part MatrixDiagPart(input: input; ) -> Value {} }
op! { matrix_diag_part_v2 MatrixDiagPartV2(input: input, k: input, padding_value: input; ) -> Value {} }
op! { matrix_diag_part_v3 MatrixDiagPartV3(input: input, k: input, padding_value: input; ) -> Value {align as "align": &str} }
op! { matrix_diag_v2 MatrixDiagV2(diagonal: input, k: input, num_rows: input, num_cols: input, padding_value: input; ) -> Value {} }
op! { matrix_diag_v3 MatrixDiagV3(diagonal: input, k: input, num_rows: input, num_cols: input, padding_value: input; ) -> Value {align as "align": &str} }
op! { matrix_inverse MatrixInverse(input: input; ) -> Value {adjoint as "adjoint": bool} }
op! { matrix_logarithm MatrixLogarithm(input: input; ) -> Value {} }
op! { matrix_set_diag MatrixSetDiag(input: input, diagonal: input; ) -> Value {} }
op! { matrix_set_diag_v2 MatrixSetDiagV2(input: input, diagonal: input, k: input; ) -> Value {} }
op! { matrix_set_diag_v3 MatrixSetDiagV3(input: input, diagonal: input, k: input; ) -> Value {align as "align": &str} }
op! { matrix_solve MatrixSolve(matrix: input, rhs: input; ) -> Value {adjoint as "adjoint": bool} }
op! { matrix_solve_ls MatrixSolveLs(matrix: input, rhs: input, l2_regularizer: input; ) -> Value {fast as "fast": bool} }
op! { matrix_square_root MatrixSquareRoot(input: input; ) -> Value {} }
op! { matrix_triangular_solve MatrixTriangularSolve(matrix: input, rhs: input; ) -> Value {lower as "lower": bool, adjoint as "adjoint": bool} }
op! { max Max(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { max_pool MaxPool(input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str} }
op! { max_pool3d MaxPool3D(input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool3d_grad MaxPool3DGrad(orig_input: input, orig_output: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool3d_grad_grad MaxPool3DGradGrad(orig_input: input, orig_output: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool_grad MaxPoolGrad(orig_input: input, orig_output: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {explicit_paddings as "explicit_paddings": &[i64], data_format as "data_format": &str} }
op! { max_pool_grad_grad MaxPoolGradGrad(orig_input: input, orig_output: input, grad: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool_grad_grad_v2 MaxPoolGradGradV2(orig_input: input, orig_output: input, grad: input, ksize: input, strides: input; padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool_grad_v2 MaxPoolGradV2(orig_input: input, orig_output: input, grad: input, ksize: input, strides: input; padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool_grad_with_argmax MaxPoolGradWithArgmax(input: input, grad: input, argmax: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> Value {include_batch_in_index as "include_batch_in_index": bool} }
op! { max_pool_v2 MaxPoolV2(input: input, ksize: input, strides: input; padding as "padding": &str) -> Value {data_format as "data_format": &str} }
op! { max_pool_with_argmax MaxPoolWithArgmax(input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> [Value; 2] {targmax as "Targmax": DType, include_batch_in_index as "include_batch_in_index": bool} }
op! { maximum Maximum(x: input, y: input; ) -> Value {} }
op! { mean Mean(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { merge_v2_checkpoints MergeV2Checkpoints(checkpoint_prefixes: input, destination_prefix: input; ) -> Result<()> {delete_old_dirs as "delete_old_dirs": bool, allow_missing_files as "allow_missing_files": bool} }
op! { mfcc Mfcc(spectrogram: input, sample_rate: input; ) -> Value {upper_frequency_limit as "upper_frequency_limit": f32, lower_frequency_limit as "lower_frequency_limit": f32, filterbank_channel_count as "filterbank_channel_count": i64, dct_coefficient_count as "dct_coefficient_count": i64} }
op! { min Min(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { minimum Minimum(x: input, y: input; ) -> Value {} }
op! { mirror_pad MirrorPad(input: input, paddings: input; mode as "mode": &str) -> Value {} }
op! { mirror_pad_grad MirrorPadGrad(input: input, paddings: input; mode as "mode": &str) -> Value {} }
op! { mod_ Mod(x: input, y: input; ) -> Value {} }
op! { mul Mul(x: input, y: input; ) -> Value {} }
op! { mul_no_nan MulNoNan(x: input, y: input; ) -> Value {} }
op! { multinomial Multinomial(logits: input, num_samples: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64, output_dtype as "output_dtype": DType} }
op! { mutable_dense_hash_table_v2 MutableDenseHashTableV2(empty_key: input, deleted_key: input; value_dtype as "value_dtype": DType) -> Value {container as "container": &str, shared_name as "shared_name": &str, use_node_name_sharing as "use_node_name_sharing": bool, value_shape as "value_shape": Option<&[Option<usize>]>, initial_num_buckets as "initial_num_buckets": i64, max_load_factor as "max_load_factor": f32} }
op! { mutable_hash_table_of_tensors_v2 MutableHashTableOfTensorsV2(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {container as "container": &str, shared_name as "shared_name": &str, use_node_name_sharing as "use_node_name_sharing": bool, value_shape as "value_shape": Option<&[Option<usize>]>} }
op! { mutable_hash_table_v2 MutableHashTableV2(; key_dtype as "key_dtype": DType, value_dtype as "value_dtype": DType) -> Value {container as "container": &str, shared_name as "shared_name": &str, use_node_name_sharing as "use_node_name_sharing": bool} }
op! { ndtri Ndtri(x: input; ) -> Value {} }
op! { neg Neg(x: input; ) -> Value {} }
op! { next_after NextAfter(x1: input, x2: input; ) -> Value {} }
op! { non_deterministic_ints NonDeterministicInts(shape: input; ) -> Value {dtype as "dtype": DType} }
op! { non_max_suppression NonMaxSuppression(boxes: input, scores: input, max_output_size: input; ) -> Value {iou_threshold as "iou_threshold": f32} }
op! { non_max_suppression_v2 NonMaxSuppressionV2(boxes: input, scores: input, max_output_size: input, iou_threshold: input; ) -> Value {} }
op! { non_max_suppression_v3 NonMaxSuppressionV3(boxes: input, scores: input, max_output_size: input, iou_threshold: input, score_threshold: input; ) -> Value {} }
op! { non_max_suppression_v4 NonMaxSuppressionV4(boxes: input, scores: input, max_output_size: input, iou_threshold: input, score_threshold: input; ) -> [Value; 2] {pad_to_max_output_size as "pad_to_max_output_size": bool} }
op! { non_max_suppression_v5 NonMaxSuppressionV5(boxes: input, scores: input, max_output_size: input, iou_threshold: input, score_threshold: input, soft_nms_sigma: input; ) -> [Value; 3] {pad_to_max_output_size as "pad_to_max_output_size": bool} }
op! { non_max_suppression_with_overlaps NonMaxSuppressionWithOverlaps(overlaps: input, scores: input, max_output_size: input, overlap_threshold: input, score_threshold: input; ) -> Value {} }
op! { not_equal NotEqual(x: input, y: input; ) -> Value {incompatible_shape_error as "incompatible_shape_error": bool} }
op! { nth_element NthElement(input: input, n: input; ) -> Value {reverse as "reverse": bool} }
op! { one_hot OneHot(indices: input, depth: input, on_value: input, off_value: input; ) -> Value {axis as "axis": i64} }
op! { ones_like OnesLike(x: input; ) -> Value {} }
op! { optional_from_value OptionalFromValue(components: inputs; ) -> Value {} }
op! { optional_get_value OptionalGetValue(optional: input; output_types as "output_types": &[DType], output_shapes as "output_shapes": &[Option<&[Option<usize>]>]) -> Result<Vec<Value>> {} }
op! { optional_has_value OptionalHasValue(optional: input; ) -> Value {} }
op! { optional_none OptionalNone(; ) -> Value {} }
op! { pack Pack(values: inputs; ) -> Value {axis as "axis": i64} }
op! { pad Pad(input: input, paddings: input; ) -> Value {} }
op! { pad_v2 PadV2(input: input, paddings: input, constant_values: input; ) -> Value {} }
op! { parallel_concat ParallelConcat(values: inputs; shape as "shape": Option<&[Option<usize>]>) -> Value {} }
op! { parallel_dynamic_stitch ParallelDynamicStitch(indices: inputs, data: inputs; ) -> Value {} }
op! { parameterized_truncated_normal ParameterizedTruncatedNormal(shape: input, means: input, stdevs: input, minvals: input, maxvals: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { parse_example ParseExample(serialized: input, names: input, sparse_keys: inputs, dense_keys: inputs, dense_defaults: inputs; sparse_types as "sparse_types": &[DType], dense_shapes as "dense_shapes": &[Option<&[Option<usize>]>]) -> Result<Vec<Value>> {} }
op! { parse_example_v2 ParseExampleV2(serialized: input, names: input, sparse_keys: input, dense_keys: input, ragged_keys: input, dense_defaults: inputs; num_sparse as "num_sparse": i64, sparse_types as "sparse_types": &[DType], ragged_value_types as "ragged_value_types": &[DType], ragged_split_types as "ragged_split_types": &[DType], dense_shapes as "dense_shapes": &[Option<&[Option<usize>]>]) -> Result<Vec<Value>> {} }
op! { parse_sequence_example ParseSequenceExample(serialized: input, debug_name: input, context_dense_defaults: inputs; feature_list_dense_missing_assumed_empty as "feature_list_dense_missing_assumed_empty": &[&str], context_sparse_keys as "context_sparse_keys": &[&str], context_dense_keys as "context_dense_keys": &[&str], feature_list_sparse_keys as "feature_list_sparse_keys": &[&str], feature_list_dense_keys as "feature_list_dense_keys": &[&str]) -> Result<Vec<Value>> {ncontext_sparse as "Ncontext_sparse": i64, ncontext_dense as "Ncontext_dense": i64, nfeature_list_sparse as "Nfeature_list_sparse": i64, nfeature_list_dense as "Nfeature_list_dense": i64, context_sparse_types as "context_sparse_types": &[DType], feature_list_dense_types as "feature_list_dense_types": &[DType], context_dense_shapes as "context_dense_shapes": &[Option<&[Option<usize>]>], feature_list_sparse_types as "feature_list_sparse_types": &[DType], feature_list_dense_shapes as "feature_list_dense_shapes": &[Option<&[Option<usize>]>]} }
op! { parse_sequence_example_v2 ParseSequenceExampleV2(serialized: input, debug_name: input, context_sparse_keys: input, context_dense_keys: input, context_ragged_keys: input, feature_list_sparse_keys: input, feature_list_dense_keys: input, feature_list_ragged_keys: input, feature_list_dense_missing_assumed_empty: input, context_dense_defaults: inputs; ) -> Result<Vec<Value>> {ncontext_sparse as "Ncontext_sparse": i64, context_sparse_types as "context_sparse_types": &[DType], context_ragged_value_types as "context_ragged_value_types": &[DType], context_ragged_split_types as "context_ragged_split_types": &[DType], context_dense_shapes as "context_dense_shapes": &[Option<&[Option<usize>]>], nfeature_list_sparse as "Nfeature_list_sparse": i64, nfeature_list_dense as "Nfeature_list_dense": i64, feature_list_dense_types as "feature_list_dense_types": &[DType], feature_list_sparse_types as "feature_list_sparse_types": &[DType], feature_list_ragged_value_types as "feature_list_ragged_value_types": &[DType], feature_list_ragged_split_types as "feature_list_ragged_split_types": &[DType], feature_list_dense_shapes as "feature_list_dense_shapes": &[Option<&[Option<usize>]>]} }
op! { parse_single_example ParseSingleExample(serialized: input, dense_defaults: inputs; num_sparse as "num_sparse": i64, sparse_keys as "sparse_keys": &[&str], dense_keys as "dense_keys": &[&str], sparse_types as "sparse_types": &[DType], dense_shapes as "dense_shapes": &[Option<&[Option<usize>]>]) -> Result<Vec<Value>> {} }
op! { parse_single_sequence_example ParseSingleSequenceExample(serialized: input, feature_list_dense_missing_assumed_empty: input, context_sparse_keys: inputs, context_dense_keys: inputs, feature_list_sparse_keys: inputs, feature_list_dense_keys: inputs, context_dense_defaults: inputs, debug_name: input; ) -> Result<Vec<Value>> {context_sparse_types as "context_sparse_types": &[DType], feature_list_dense_types as "feature_list_dense_types": &[DType], context_dense_shapes as "context_dense_shapes": &[Option<&[Option<usize>]>], feature_list_sparse_types as "feature_list_sparse_types": &[DType], feature_list_dense_shapes as "feature_list_dense_shapes": &[Option<&[Option<usize>]>]} }
op! { parse_tensor ParseTensor(serialized: input; out_type as "out_type": DType) -> Value {} }
op! { polygamma Polygamma(a: input, x: input; ) -> Value {} }
op! { population_count PopulationCount(x: input; ) -> Value {} }
op! { pow Pow(x: input, y: input; ) -> Value {} }
op! { prevent_gradient PreventGradient(input: input; ) -> Value {message as "message": &str} }
op! { print Print(input: input, data: inputs; ) -> Value {message as "message": &str, first_n as "first_n": i64, summarize as "summarize": i64} }
op! { print_v2 PrintV2(input: input; ) -> Result<()> {output_stream as "output_stream": &str, end as "end": &str} }
op! { prod Prod(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { qr Qr(input: input; ) -> [Value; 2] {full_matrices as "full_matrices": bool} }
op! { quantize_and_dequantize_v2 QuantizeAndDequantizeV2(input: input, input_min: input, input_max: input; ) -> Value {signed_input as "signed_input": bool, num_bits as "num_bits": i64, range_given as "range_given": bool, round_mode as "round_mode": &str, narrow_range as "narrow_range": bool, axis as "axis": i64} }
op! { quantize_and_dequantize_v3 QuantizeAndDequantizeV3(input: input, input_min: input, input_max: input, num_bits: input; ) -> Value {signed_input as "signed_input": bool, range_given as "range_given": bool, narrow_range as "narrow_range": bool, axis as "axis": i64} }
op! { quantize_and_dequantize_v4 QuantizeAndDequantizeV4(input: input, input_min: input, input_max: input; ) -> Value {signed_input as "signed_input": bool, num_bits as "num_bits": i64, range_given as "range_given": bool, round_mode as "round_mode": &str, narrow_range as "narrow_range": bool, axis as "axis": i64} }
op! { quantize_and_dequantize_v4_grad QuantizeAndDequantizeV4Grad(gradients: input, input: input, input_min: input, input_max: input; ) -> [Value; 3] {axis as "axis": i64} }
op! { quantize_down_and_shrink_range QuantizeDownAndShrinkRange(input: input, input_min: input, input_max: input; out_type as "out_type": DType) -> [Value; 3] {} }
op! { quantize_v2 QuantizeV2(input: input, min_range: input, max_range: input; t as "T": DType) -> [Value; 3] {mode as "mode": &str, round_mode as "round_mode": &str, narrow_range as "narrow_range": bool, axis as "axis": i64, ensure_minimum_range as "ensure_minimum_range": f32} }
op! { quantized_add QuantizedAdd(x: input, y: input, min_x: input, max_x: input, min_y: input, max_y: input; ) -> [Value; 3] {toutput as "Toutput": DType} }
op! { quantized_avg_pool QuantizedAvgPool(input: input, min_input: input, max_input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> [Value; 3] {} }
op! { quantized_bias_add QuantizedBiasAdd(input: input, bias: input, min_input: input, max_input: input, min_bias: input, max_bias: input; out_type as "out_type": DType) -> [Value; 3] {} }
op! { quantized_concat QuantizedConcat(concat_dim: input, values: inputs, input_mins: inputs, input_maxes: inputs; ) -> [Value; 3] {} }
op! { quantized_conv2d QuantizedConv2D(input: input, filter: input, min_input: input, max_input: input, min_filter: input, max_filter: input; strides as "strides": &[i64], padding as "padding": &str) -> [Value; 3] {out_type as "out_type": DType, dilations as "dilations": &[i64]} }
op! { quantized_mat_mul QuantizedMatMul(a: input, b: input, min_a: input, max_a: input, min_b: input, max_b: input; ) -> [Value; 3] {toutput as "Toutput": DType, transpose_a as "transpose_a": bool, transpose_b as "transpose_b": bool, tactivation as "Tactivation": DType} }
op! { quantized_max_pool QuantizedMaxPool(input: input, min_input: input, max_input: input; ksize as "ksize": &[i64], strides as "strides": &[i64], padding as "padding": &str) -> [Value; 3] {} }
op! { quantized_mul QuantizedMul(x: input, y: input, min_x: input, max_x: input, min_y: input, max_y: input; ) -> [Value; 3] {toutput as "Toutput": DType} }
op! { quantized_relu QuantizedRelu(features: input, min_features: input, max_features: input; ) -> [Value; 3] {out_type as "out_type": DType} }
op! { quantized_relu6 QuantizedRelu6(features: input, min_features: input, max_features: input; ) -> [Value; 3] {out_type as "out_type": DType} }
op! { quantized_reshape QuantizedReshape(tensor: input, shape: input, input_min: input, input_max: input; ) -> [Value; 3] {} }
op! { quantized_resize_bilinear QuantizedResizeBilinear(images: input, size: input, min: input, max: input; ) -> [Value; 3] {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { rfft RFFT(input: input, fft_length: input; ) -> Value {tcomplex as "Tcomplex": DType} }
op! { rfft2d RFFT2D(input: input, fft_length: input; ) -> Value {tcomplex as "Tcomplex": DType} }
op! { rfft3d RFFT3D(input: input, fft_length: input; ) -> Value {tcomplex as "Tcomplex": DType} }
op! { rgb_to_hsv RGBToHSV(images: input; ) -> Value {} }
op! { ragged_bincount RaggedBincount(splits: input, values: input, size: input, weights: input; ) -> Value {binary_output as "binary_output": bool} }
op! { ragged_count_sparse_output RaggedCountSparseOutput(splits: input, values: input, weights: input; binary_output as "binary_output": bool) -> [Value; 3] {minlength as "minlength": i64, maxlength as "maxlength": i64} }
op! { ragged_cross RaggedCross(ragged_values: inputs, ragged_row_splits: inputs, sparse_indices: inputs, sparse_values: inputs, sparse_shape: inputs, dense_inputs: inputs; input_order as "input_order": &str, hashed_output as "hashed_output": bool, num_buckets as "num_buckets": i64, hash_key as "hash_key": i64, out_values_type as "out_values_type": DType, out_row_splits_type as "out_row_splits_type": DType) -> [Value; 2] {} }
op! { ragged_fill_empty_rows RaggedFillEmptyRows(value_rowids: input, values: input, nrows: input, default_value: input; ) -> [Value; 4] {} }
op! { ragged_fill_empty_rows_grad RaggedFillEmptyRowsGrad(reverse_index_map: input, grad_values: input; ) -> [Value; 2] {} }
op! { ragged_gather RaggedGather(params_nested_splits: inputs, params_dense_values: input, indices: input; output_ragged_rank as "OUTPUT_RAGGED_RANK": i64) -> Result<Vec<Value>> {} }
op! { ragged_range RaggedRange(starts: input, limits: input, deltas: input; ) -> [Value; 2] {tsplits as "Tsplits": DType} }
op! { ragged_tensor_from_variant RaggedTensorFromVariant(encoded_ragged: input; input_ragged_rank as "input_ragged_rank": i64, output_ragged_rank as "output_ragged_rank": i64, tvalues as "Tvalues": DType) -> Result<Vec<Value>> {tsplits as "Tsplits": DType} }
op! { ragged_tensor_to_sparse RaggedTensorToSparse(rt_nested_splits: inputs, rt_dense_values: input; ) -> [Value; 3] {} }
op! { ragged_tensor_to_tensor RaggedTensorToTensor(shape: input, values: input, default_value: input, row_partition_tensors: inputs; row_partition_types as "row_partition_types": &[&str]) -> Value {} }
op! { ragged_tensor_to_variant RaggedTensorToVariant(rt_nested_splits: inputs, rt_dense_values: input; batched_input as "batched_input": bool) -> Value {} }
op! { ragged_tensor_to_variant_gradient RaggedTensorToVariantGradient(encoded_ragged_grad: input, row_splits: input, dense_values_shape: input; tvalues as "Tvalues": DType) -> Value {} }
op! { random_gamma RandomGamma(shape: input, alpha: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { random_gamma_grad RandomGammaGrad(alpha: input, sample: input; ) -> Value {} }
op! { random_index_shuffle RandomIndexShuffle(index: input, seed: input, max_index: input; ) -> Value {rounds as "rounds": i64} }
op! { random_poisson_v2 RandomPoissonV2(shape: input, rate: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64, dtype as "dtype": DType} }
op! { random_shuffle RandomShuffle(value: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { random_standard_normal RandomStandardNormal(shape: input; dtype as "dtype": DType) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { random_uniform RandomUniform(shape: input; dtype as "dtype": DType) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { random_uniform_int RandomUniformInt(shape: input, minval: input, maxval: input; ) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { range Range(start: input, limit: input, delta: input; ) -> Value {} }
op! { rank Rank(input: input; ) -> Value {} }
op! { read_file ReadFile(filename: input; ) -> Value {} }
op! { read_variable_op ReadVariableOp(resource: input; dtype as "dtype": DType) -> Value {} }
op! { real Real(input: input; ) -> Value {tout as "Tout": DType} }
op! { real_div RealDiv(x: input, y: input; ) -> Value {} }
op! { reciprocal Reciprocal(x: input; ) -> Value {} }
op! { reciprocal_grad ReciprocalGrad(y: input, dy: input; ) -> Value {} }
op! { reduce_join ReduceJoin(inputs: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool, separator as "separator": &str} }
op! { regex_full_match RegexFullMatch(input: input, pattern: input; ) -> Value {} }
op! { regex_replace RegexReplace(input: input, pattern: input, rewrite: input; ) -> Value {replace_global as "replace_global": bool} }
op! { relu Relu(features: input; ) -> Value {} }
op! { relu6 Relu6(features: input; ) -> Value {} }
op! { relu6_grad Relu6Grad(gradients: input, features: input; ) -> Value {} }
op! { relu_grad ReluGrad(gradients: input, features: input; ) -> Value {} }
op! { requantization_range RequantizationRange(input: input, input_min: input, input_max: input; ) -> [Value; 2] {} }
op! { requantize Requantize(input: input, input_min: input, input_max: input, requested_output_min: input, requested_output_max: input; out_type as "out_type": DType) -> [Value; 3] {} }
op! { reshape Reshape(tensor: input, shape: input; ) -> Value {} }
op! { resize_area ResizeArea(images: input, size: input; ) -> Value {align_corners as "align_corners": bool} }
op! { resize_bicubic ResizeBicubic(images: input, size: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resize_bicubic_grad ResizeBicubicGrad(grads: input, original_image: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resize_bilinear ResizeBilinear(images: input, size: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resize_bilinear_grad ResizeBilinearGrad(grads: input, original_image: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resize_nearest_neighbor ResizeNearestNeighbor(images: input, size: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resize_nearest_neighbor_grad ResizeNearestNeighborGrad(grads: input, size: input; ) -> Value {align_corners as "align_corners": bool, half_pixel_centers as "half_pixel_centers": bool} }
op! { resource_apply_ada_max ResourceApplyAdaMax(var: input, m: input, v: input, beta1_power: input, lr: input, beta1: input, beta2: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_adadelta ResourceApplyAdadelta(var: input, accum: input, accum_update: input, lr: input, rho: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_adagrad ResourceApplyAdagrad(var: input, accum: input, lr: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool, update_slots as "update_slots": bool} }
op! { resource_apply_adagrad_da ResourceApplyAdagradDA(var: input, gradient_accumulator: input, gradient_squared_accumulator: input, grad: input, lr: input, l1: input, l2: input, global_step: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_adagrad_v2 ResourceApplyAdagradV2(var: input, accum: input, lr: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool, update_slots as "update_slots": bool} }
op! { resource_apply_adam ResourceApplyAdam(var: input, m: input, v: input, beta1_power: input, beta2_power: input, lr: input, beta1: input, beta2: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool, use_nesterov as "use_nesterov": bool} }
op! { resource_apply_adam_with_amsgrad ResourceApplyAdamWithAmsgrad(var: input, m: input, v: input, vhat: input, beta1_power: input, beta2_power: input, lr: input, beta1: input, beta2: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_add_sign ResourceApplyAddSign(var: input, m: input, lr: input, alpha: input, sign_decay: input, beta: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_centered_rms_prop ResourceApplyCenteredRMSProp(var: input, mg: input, ms: input, mom: input, lr: input, rho: input, momentum: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_ftrl ResourceApplyFtrl(var: input, accum: input, linear: input, grad: input, lr: input, l1: input, l2: input, lr_power: input; ) -> Result<()> {use_locking as "use_locking": bool, multiply_linear_by_lr as "multiply_linear_by_lr": bool} }
op! { resource_apply_ftrl_v2 ResourceApplyFtrlV2(var: input, accum: input, linear: input, grad: input, lr: input, l1: input, l2: input, l2_shrinkage: input, lr_power: input; ) -> Result<()> {use_locking as "use_locking": bool, multiply_linear_by_lr as "multiply_linear_by_lr": bool} }
op! { resource_apply_gradient_descent ResourceApplyGradientDescent(var: input, alpha: input, delta: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_keras_momentum ResourceApplyKerasMomentum(var: input, accum: input, lr: input, grad: input, momentum: input; ) -> Result<()> {use_locking as "use_locking": bool, use_nesterov as "use_nesterov": bool} }
op! { resource_apply_momentum ResourceApplyMomentum(var: input, accum: input, lr: input, grad: input, momentum: input; ) -> Result<()> {use_locking as "use_locking": bool, use_nesterov as "use_nesterov": bool} }
op! { resource_apply_power_sign ResourceApplyPowerSign(var: input, m: input, lr: input, logbase: input, sign_decay: input, beta: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_proximal_adagrad ResourceApplyProximalAdagrad(var: input, accum: input, lr: input, l1: input, l2: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_proximal_gradient_descent ResourceApplyProximalGradientDescent(var: input, alpha: input, l1: input, l2: input, delta: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_apply_rms_prop ResourceApplyRMSProp(var: input, ms: input, mom: input, lr: input, rho: input, momentum: input, epsilon: input, grad: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_count_up_to ResourceCountUpTo(resource: input; limit as "limit": i64, t as "T": DType) -> Value {} }
op! { resource_gather ResourceGather(resource: input, indices: input; dtype as "dtype": DType) -> Value {batch_dims as "batch_dims": i64, validate_indices as "validate_indices": bool} }
op! { resource_gather_nd ResourceGatherNd(resource: input, indices: input; dtype as "dtype": DType) -> Value {} }
op! { resource_scatter_add ResourceScatterAdd(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_div ResourceScatterDiv(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_max ResourceScatterMax(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_min ResourceScatterMin(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_mul ResourceScatterMul(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_nd_add ResourceScatterNdAdd(ref_: input, indices: input, updates: input; ) -> Result<()> {use_locking as "use_locking": bool, bad_indices_policy as "bad_indices_policy": &str} }
op! { resource_scatter_nd_max ResourceScatterNdMax(ref_: input, indices: input, updates: input; ) -> Result<()> {use_locking as "use_locking": bool, bad_indices_policy as "bad_indices_policy": &str} }
op! { resource_scatter_nd_min ResourceScatterNdMin(ref_: input, indices: input, updates: input; ) -> Result<()> {use_locking as "use_locking": bool, bad_indices_policy as "bad_indices_policy": &str} }
op! { resource_scatter_nd_sub ResourceScatterNdSub(ref_: input, indices: input, updates: input; ) -> Result<()> {use_locking as "use_locking": bool, bad_indices_policy as "bad_indices_policy": &str} }
op! { resource_scatter_nd_update ResourceScatterNdUpdate(ref_: input, indices: input, updates: input; ) -> Result<()> {use_locking as "use_locking": bool, bad_indices_policy as "bad_indices_policy": &str} }
op! { resource_scatter_sub ResourceScatterSub(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_scatter_update ResourceScatterUpdate(resource: input, indices: input, updates: input; ) -> Result<()> {} }
op! { resource_sparse_apply_adadelta ResourceSparseApplyAdadelta(var: input, accum: input, accum_update: input, lr: input, rho: input, epsilon: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_sparse_apply_adagrad ResourceSparseApplyAdagrad(var: input, accum: input, lr: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool, update_slots as "update_slots": bool} }
op! { resource_sparse_apply_adagrad_da ResourceSparseApplyAdagradDA(var: input, gradient_accumulator: input, gradient_squared_accumulator: input, grad: input, indices: input, lr: input, l1: input, l2: input, global_step: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_sparse_apply_adagrad_v2 ResourceSparseApplyAdagradV2(var: input, accum: input, lr: input, epsilon: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool, update_slots as "update_slots": bool} }
op! { resource_sparse_apply_centered_rms_prop ResourceSparseApplyCenteredRMSProp(var: input, mg: input, ms: input, mom: input, lr: input, rho: input, momentum: input, epsilon: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_sparse_apply_ftrl ResourceSparseApplyFtrl(var: input, accum: input, linear: input, grad: input, indices: input, lr: input, l1: input, l2: input, lr_power: input; ) -> Result<()> {use_locking as "use_locking": bool, multiply_linear_by_lr as "multiply_linear_by_lr": bool} }
op! { resource_sparse_apply_ftrl_v2 ResourceSparseApplyFtrlV2(var: input, accum: input, linear: input, grad: input, indices: input, lr: input, l1: input, l2: input, l2_shrinkage: input, lr_power: input; ) -> Result<()> {use_locking as "use_locking": bool, multiply_linear_by_lr as "multiply_linear_by_lr": bool} }
op! { resource_sparse_apply_keras_momentum ResourceSparseApplyKerasMomentum(var: input, accum: input, lr: input, grad: input, indices: input, momentum: input; ) -> Result<()> {use_locking as "use_locking": bool, use_nesterov as "use_nesterov": bool} }
op! { resource_sparse_apply_momentum ResourceSparseApplyMomentum(var: input, accum: input, lr: input, grad: input, indices: input, momentum: input; ) -> Result<()> {use_locking as "use_locking": bool, use_nesterov as "use_nesterov": bool} }
op! { resource_sparse_apply_proximal_adagrad ResourceSparseApplyProximalAdagrad(var: input, accum: input, lr: input, l1: input, l2: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_sparse_apply_proximal_gradient_descent ResourceSparseApplyProximalGradientDescent(var: input, alpha: input, l1: input, l2: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_sparse_apply_rms_prop ResourceSparseApplyRMSProp(var: input, ms: input, mom: input, lr: input, rho: input, momentum: input, epsilon: input, grad: input, indices: input; ) -> Result<()> {use_locking as "use_locking": bool} }
op! { resource_strided_slice_assign ResourceStridedSliceAssign(ref_: input, begin: input, end: input, strides: input, value: input; ) -> Result<()> {begin_mask as "begin_mask": i64, end_mask as "end_mask": i64, ellipsis_mask as "ellipsis_mask": i64, new_axis_mask as "new_axis_mask": i64, shrink_axis_mask as "shrink_axis_mask": i64} }
op! { restore Restore(file_pattern: input, tensor_name: input; dt as "dt": DType) -> Value {preferred_shard as "preferred_shard": i64} }
op! { restore_slice RestoreSlice(file_pattern: input, tensor_name: input, shape_and_slice: input; dt as "dt": DType) -> Value {preferred_shard as "preferred_shard": i64} }
op! { restore_v2 RestoreV2(prefix: input, tensor_names: input, shape_and_slices: input; dtypes as "dtypes": &[DType]) -> Result<Vec<Value>> {} }
op! { reverse Reverse(tensor: input, dims: input; ) -> Value {} }
op! { reverse_sequence ReverseSequence(input: input, seq_lengths: input; seq_dim as "seq_dim": i64) -> Value {batch_dim as "batch_dim": i64} }
op! { reverse_v2 ReverseV2(tensor: input, axis: input; ) -> Value {} }
op! { right_shift RightShift(x: input, y: input; ) -> Value {} }
op! { rint Rint(x: input; ) -> Value {} }
op! { rng_read_and_skip RngReadAndSkip(resource: input, alg: input, delta: input; ) -> Value {} }
op! { rng_skip RngSkip(resource: input, algorithm: input, delta: input; ) -> Result<()> {} }
op! { roll Roll(input: input, shift: input, axis: input; ) -> Value {} }
op! { round Round(x: input; ) -> Value {} }
op! { rsqrt Rsqrt(x: input; ) -> Value {} }
op! { rsqrt_grad RsqrtGrad(y: input, dy: input; ) -> Value {} }
op! { sample_distorted_bounding_box SampleDistortedBoundingBox(image_size: input, bounding_boxes: input; ) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64, min_object_covered as "min_object_covered": f32, aspect_ratio_range as "aspect_ratio_range": &[f32], area_range as "area_range": &[f32], max_attempts as "max_attempts": i64, use_image_if_no_bounding_boxes as "use_image_if_no_bounding_boxes": bool} }
op! { sample_distorted_bounding_box_v2 SampleDistortedBoundingBoxV2(image_size: input, bounding_boxes: input, min_object_covered: input; ) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64, aspect_ratio_range as "aspect_ratio_range": &[f32], area_range as "area_range": &[f32], max_attempts as "max_attempts": i64, use_image_if_no_bounding_boxes as "use_image_if_no_bounding_boxes": bool} }
op! { save_v2 SaveV2(prefix: input, tensor_names: input, shape_and_slices: input, tensors: inputs; ) -> Result<()> {} }
op! { scale_and_translate ScaleAndTranslate(images: input, size: input, scale: input, translation: input; ) -> Value {kernel_type as "kernel_type": &str, antialias as "antialias": bool} }
op! { scale_and_translate_grad ScaleAndTranslateGrad(grads: input, original_image: input, scale: input, translation: input; ) -> Value {kernel_type as "kernel_type": &str, antialias as "antialias": bool} }
op! { scatter_nd ScatterNd(indices: input, updates: input, shape: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { scatter_nd_non_aliasing_add ScatterNdNonAliasingAdd(input: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { segment_max SegmentMax(data: input, segment_ids: input; ) -> Value {} }
op! { segment_max_v2 SegmentMaxV2(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { segment_mean SegmentMean(data: input, segment_ids: input; ) -> Value {} }
op! { segment_min SegmentMin(data: input, segment_ids: input; ) -> Value {} }
op! { segment_min_v2 SegmentMinV2(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { segment_prod SegmentProd(data: input, segment_ids: input; ) -> Value {} }
op! { segment_prod_v2 SegmentProdV2(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { segment_sum SegmentSum(data: input, segment_ids: input; ) -> Value {} }
op! { segment_sum_v2 SegmentSumV2(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { select Select(condition: input, t: input, e: input; ) -> Value {} }
op! { select_v2 SelectV2(condition: input, t: input, e: input; ) -> Value {} }
op! { self_adjoint_eig_v2 SelfAdjointEigV2(input: input; ) -> [Value; 2] {compute_v as "compute_v": bool} }
op! { selu Selu(features: input; ) -> Value {} }
op! { selu_grad SeluGrad(gradients: input, outputs: input; ) -> Value {} }
op! { serialize_many_sparse SerializeManySparse(sparse_indices: input, sparse_values: input, sparse_shape: input; ) -> Value {out_type as "out_type": DType} }
op! { serialize_sparse SerializeSparse(sparse_indices: input, sparse_values: input, sparse_shape: input; ) -> Value {out_type as "out_type": DType} }
op! { serialize_tensor SerializeTensor(tensor: input; ) -> Value {} }
op! { set_size SetSize(set_indices: input, set_values: input, set_shape: input; ) -> Value {validate_indices as "validate_indices": bool} }
op! { shape Shape(input: input; ) -> Value {out_type as "out_type": DType} }
op! { shape_n ShapeN(input: inputs; ) -> Result<Vec<Value>> {out_type as "out_type": DType} }
op! { sharded_filename ShardedFilename(basename: input, shard: input, num_shards: input; ) -> Value {} }
op! { sharded_filespec ShardedFilespec(basename: input, num_shards: input; ) -> Value {} }
op! { sigmoid Sigmoid(x: input; ) -> Value {} }
op! { sigmoid_grad SigmoidGrad(y: input, dy: input; ) -> Value {} }
op! { sign Sign(x: input; ) -> Value {} }
op! { sin Sin(x: input; ) -> Value {} }
op! { sinh Sinh(x: input; ) -> Value {} }
op! { size Size(input: input; ) -> Value {out_type as "out_type": DType} }
op! { slice Slice(input: input, begin: input, size: input; ) -> Value {} }
op! { snapshot Snapshot(input: input; ) -> Value {} }
op! { sobol_sample SobolSample(dim: input, num_results: input, skip: input; ) -> Value {dtype as "dtype": DType} }
op! { softmax Softmax(logits: input; ) -> Value {} }
op! { softmax_cross_entropy_with_logits SoftmaxCrossEntropyWithLogits(features: input, labels: input; ) -> [Value; 2] {} }
op! { softplus Softplus(features: input; ) -> Value {} }
op! { softplus_grad SoftplusGrad(gradients: input, features: input; ) -> Value {} }
op! { softsign Softsign(features: input; ) -> Value {} }
op! { softsign_grad SoftsignGrad(gradients: input, features: input; ) -> Value {} }
op! { space_to_batch SpaceToBatch(input: input, paddings: input; block_size as "block_size": i64) -> Value {} }
op! { space_to_batch_nd SpaceToBatchND(input: input, block_shape: input, paddings: input; ) -> Value {} }
op! { space_to_depth SpaceToDepth(input: input; block_size as "block_size": i64) -> Value {data_format as "data_format": &str} }
op! { sparse_add SparseAdd(a_indices: input, a_values: input, a_shape: input, b_indices: input, b_values: input, b_shape: input, thresh: input; ) -> [Value; 3] {} }
op! { sparse_add_grad SparseAddGrad(backprop_val_grad: input, a_indices: input, b_indices: input, sum_indices: input; ) -> [Value; 2] {} }
op! { sparse_bincount SparseBincount(indices: input, values: input, dense_shape: input, size: input, weights: input; ) -> Value {binary_output as "binary_output": bool} }
op! { sparse_concat SparseConcat(indices: inputs, values: inputs, shapes: inputs; concat_dim as "concat_dim": i64) -> [Value; 3] {} }
op! { sparse_count_sparse_output SparseCountSparseOutput(indices: input, values: input, dense_shape: input, weights: input; binary_output as "binary_output": bool) -> [Value; 3] {minlength as "minlength": i64, maxlength as "maxlength": i64} }
op! { sparse_cross SparseCross(indices: inputs, values: inputs, shapes: inputs, dense_inputs: inputs; hashed_output as "hashed_output": bool, num_buckets as "num_buckets": i64, hash_key as "hash_key": i64, out_type as "out_type": DType, internal_type as "internal_type": DType) -> [Value; 3] {} }
op! { sparse_cross_hashed SparseCrossHashed(indices: inputs, values: inputs, shapes: inputs, dense_inputs: inputs, num_buckets: input, strong_hash: input, salt: input; ) -> [Value; 3] {} }
op! { sparse_cross_v2 SparseCrossV2(indices: inputs, values: inputs, shapes: inputs, dense_inputs: inputs, sep: input; ) -> [Value; 3] {} }
op! { sparse_dense_cwise_add SparseDenseCwiseAdd(sp_indices: input, sp_values: input, sp_shape: input, dense: input; ) -> Value {} }
op! { sparse_dense_cwise_div SparseDenseCwiseDiv(sp_indices: input, sp_values: input, sp_shape: input, dense: input; ) -> Value {} }
op! { sparse_dense_cwise_mul SparseDenseCwiseMul(sp_indices: input, sp_values: input, sp_shape: input, dense: input; ) -> Value {} }
op! { sparse_fill_empty_rows SparseFillEmptyRows(indices: input, values: input, dense_shape: input, default_value: input; ) -> [Value; 4] {} }
op! { sparse_fill_empty_rows_grad SparseFillEmptyRowsGrad(reverse_index_map: input, grad_values: input; ) -> [Value; 2] {} }
op! { sparse_mat_mul SparseMatMul(a: input, b: input; ) -> Value {transpose_a as "transpose_a": bool, transpose_b as "transpose_b": bool, a_is_sparse as "a_is_sparse": bool, b_is_sparse as "b_is_sparse": bool} }
op! { sparse_reduce_max SparseReduceMax(input_indices: input, input_values: input, input_shape: input, reduction_axes: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { sparse_reduce_max_sparse SparseReduceMaxSparse(input_indices: input, input_values: input, input_shape: input, reduction_axes: input; ) -> [Value; 3] {keep_dims as "keep_dims": bool} }
op! { sparse_reduce_sum SparseReduceSum(input_indices: input, input_values: input, input_shape: input, reduction_axes: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { sparse_reduce_sum_sparse SparseReduceSumSparse(input_indices: input, input_values: input, input_shape: input, reduction_axes: input; ) -> [Value; 3] {keep_dims as "keep_dims": bool} }
op! { sparse_reorder SparseReorder(input_indices: input, input_values: input, input_shape: input; ) -> [Value; 2] {} }
op! { sparse_reshape SparseReshape(input_indices: input, input_shape: input, new_shape: input; ) -> [Value; 2] {} }
op! { sparse_segment_mean SparseSegmentMean(data: input, indices: input, segment_ids: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_segment_mean_grad SparseSegmentMeanGrad(grad: input, indices: input, segment_ids: input, output_dim0: input; ) -> Value {} }
op! { sparse_segment_mean_grad_v2 SparseSegmentMeanGradV2(grad: input, indices: input, segment_ids: input, dense_output_dim0: input; ) -> [Value; 2] {} }
op! { sparse_segment_mean_with_num_segments SparseSegmentMeanWithNumSegments(data: input, indices: input, segment_ids: input, num_segments: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_segment_sqrt_n SparseSegmentSqrtN(data: input, indices: input, segment_ids: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_segment_sqrt_n_grad SparseSegmentSqrtNGrad(grad: input, indices: input, segment_ids: input, output_dim0: input; ) -> Value {} }
op! { sparse_segment_sqrt_n_grad_v2 SparseSegmentSqrtNGradV2(grad: input, indices: input, segment_ids: input, dense_output_dim0: input; ) -> [Value; 2] {} }
op! { sparse_segment_sqrt_n_with_num_segments SparseSegmentSqrtNWithNumSegments(data: input, indices: input, segment_ids: input, num_segments: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_segment_sum SparseSegmentSum(data: input, indices: input, segment_ids: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_segment_sum_grad SparseSegmentSumGrad(grad: input, indices: input, segment_ids: input, output_dim0: input; ) -> Value {} }
op! { sparse_segment_sum_grad_v2 SparseSegmentSumGradV2(grad: input, indices: input, segment_ids: input, dense_output_dim0: input; ) -> [Value; 2] {} }
op! { sparse_segment_sum_with_num_segments SparseSegmentSumWithNumSegments(data: input, indices: input, segment_ids: input, num_segments: input; ) -> Value {sparse_gradient as "sparse_gradient": bool} }
op! { sparse_slice SparseSlice(indices: input, values: input, shape: input, start: input, size: input; ) -> [Value; 3] {} }
op! { sparse_slice_grad SparseSliceGrad(backprop_val_grad: input, input_indices: input, input_start: input, output_indices: input; ) -> Value {} }
op! { sparse_softmax SparseSoftmax(sp_indices: input, sp_values: input, sp_shape: input; ) -> Value {} }
op! { sparse_softmax_cross_entropy_with_logits SparseSoftmaxCrossEntropyWithLogits(features: input, labels: input; ) -> [Value; 2] {} }
op! { sparse_sparse_maximum SparseSparseMaximum(a_indices: input, a_values: input, a_shape: input, b_indices: input, b_values: input, b_shape: input; ) -> [Value; 2] {} }
op! { sparse_sparse_minimum SparseSparseMinimum(a_indices: input, a_values: input, a_shape: input, b_indices: input, b_values: input, b_shape: input; ) -> [Value; 2] {} }
op! { sparse_split SparseSplit(split_dim: input, indices: input, values: input, shape: input; num_split as "num_split": i64) -> Result<Vec<Value>> {} }
op! { sparse_tensor_dense_add SparseTensorDenseAdd(a_indices: input, a_values: input, a_shape: input, b: input; ) -> Value {} }
op! { sparse_tensor_dense_mat_mul SparseTensorDenseMatMul(a_indices: input, a_values: input, a_shape: input, b: input; ) -> Value {adjoint_a as "adjoint_a": bool, adjoint_b as "adjoint_b": bool} }
op! { sparse_to_dense SparseToDense(sparse_indices: input, output_shape: input, sparse_values: input, default_value: input; ) -> Value {validate_indices as "validate_indices": bool} }
op! { sparse_to_sparse_set_operation SparseToSparseSetOperation(set1_indices: input, set1_values: input, set1_shape: input, set2_indices: input, set2_values: input, set2_shape: input; set_operation as "set_operation": &str) -> [Value; 3] {validate_indices as "validate_indices": bool} }
op! { spence Spence(x: input; ) -> Value {} }
op! { split Split(split_dim: input, value: input; num_split as "num_split": i64) -> Result<Vec<Value>> {} }
op! { split_v SplitV(value: input, size_splits: input, split_dim: input; num_split as "num_split": i64) -> Result<Vec<Value>> {} }
op! { sqrt Sqrt(x: input; ) -> Value {} }
op! { sqrt_grad SqrtGrad(y: input, dy: input; ) -> Value {} }
op! { square Square(x: input; ) -> Value {} }
op! { squared_difference SquaredDifference(x: input, y: input; ) -> Value {} }
op! { squeeze Squeeze(input: input; ) -> Value {squeeze_dims as "squeeze_dims": &[i64]} }
op! { stack_close_v2 StackCloseV2(handle: input; ) -> Result<()> {} }
op! { stack_pop_v2 StackPopV2(handle: input; elem_type as "elem_type": DType) -> Value {} }
op! { stack_push_v2 StackPushV2(handle: input, elem: input; ) -> Value {swap_memory as "swap_memory": bool} }
op! { stack_v2 StackV2(max_size: input; elem_type as "elem_type": DType) -> Value {stack_name as "stack_name": &str} }
op! { stateful_random_binomial StatefulRandomBinomial(resource: input, algorithm: input, shape: input, counts: input, probs: input; ) -> Value {dtype as "dtype": DType} }
op! { stateful_standard_normal_v2 StatefulStandardNormalV2(resource: input, algorithm: input, shape: input; ) -> Value {dtype as "dtype": DType} }
op! { stateful_truncated_normal StatefulTruncatedNormal(resource: input, algorithm: input, shape: input; ) -> Value {dtype as "dtype": DType} }
op! { stateful_uniform StatefulUniform(resource: input, algorithm: input, shape: input; ) -> Value {dtype as "dtype": DType} }
op! { stateful_uniform_full_int StatefulUniformFullInt(resource: input, algorithm: input, shape: input; ) -> Value {dtype as "dtype": DType} }
op! { stateful_uniform_int StatefulUniformInt(resource: input, algorithm: input, shape: input, minval: input, maxval: input; ) -> Value {} }
op! { stateless_multinomial StatelessMultinomial(logits: input, num_samples: input, seed: input; ) -> Value {output_dtype as "output_dtype": DType} }
op! { stateless_parameterized_truncated_normal StatelessParameterizedTruncatedNormal(shape: input, seed: input, means: input, stddevs: input, minvals: input, maxvals: input; ) -> Value {} }
op! { stateless_random_binomial StatelessRandomBinomial(shape: input, seed: input, counts: input, probs: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_gamma_v2 StatelessRandomGammaV2(shape: input, seed: input, alpha: input; ) -> Value {} }
op! { stateless_random_gamma_v3 StatelessRandomGammaV3(shape: input, key: input, counter: input, alg: input, alpha: input; ) -> Value {} }
op! { stateless_random_get_alg StatelessRandomGetAlg(; ) -> Value {} }
op! { stateless_random_get_key_counter StatelessRandomGetKeyCounter(seed: input; ) -> [Value; 2] {} }
op! { stateless_random_get_key_counter_alg StatelessRandomGetKeyCounterAlg(seed: input; ) -> [Value; 3] {} }
op! { stateless_random_normal StatelessRandomNormal(shape: input, seed: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_normal_v2 StatelessRandomNormalV2(shape: input, key: input, counter: input, alg: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_poisson StatelessRandomPoisson(shape: input, seed: input, lam: input; dtype as "dtype": DType) -> Value {} }
op! { stateless_random_uniform StatelessRandomUniform(shape: input, seed: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_uniform_full_int StatelessRandomUniformFullInt(shape: input, seed: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_uniform_full_int_v2 StatelessRandomUniformFullIntV2(shape: input, key: input, counter: input, alg: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_random_uniform_int StatelessRandomUniformInt(shape: input, seed: input, minval: input, maxval: input; ) -> Value {} }
op! { stateless_random_uniform_int_v2 StatelessRandomUniformIntV2(shape: input, key: input, counter: input, alg: input, minval: input, maxval: input; ) -> Value {} }
op! { stateless_random_uniform_v2 StatelessRandomUniformV2(shape: input, key: input, counter: input, alg: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_sample_distorted_bounding_box StatelessSampleDistortedBoundingBox(image_size: input, bounding_boxes: input, min_object_covered: input, seed: input; ) -> [Value; 3] {aspect_ratio_range as "aspect_ratio_range": &[f32], area_range as "area_range": &[f32], max_attempts as "max_attempts": i64, use_image_if_no_bounding_boxes as "use_image_if_no_bounding_boxes": bool} }
op! { stateless_shuffle StatelessShuffle(value: input, key: input, counter: input, alg: input; ) -> Value {} }
op! { stateless_truncated_normal StatelessTruncatedNormal(shape: input, seed: input; ) -> Value {dtype as "dtype": DType} }
op! { stateless_truncated_normal_v2 StatelessTruncatedNormalV2(shape: input, key: input, counter: input, alg: input; ) -> Value {dtype as "dtype": DType} }
op! { static_regex_full_match StaticRegexFullMatch(input: input; pattern as "pattern": &str) -> Value {} }
op! { static_regex_replace StaticRegexReplace(input: input; pattern as "pattern": &str, rewrite as "rewrite": &str) -> Value {replace_global as "replace_global": bool} }
op! { stop_gradient StopGradient(input: input; ) -> Value {} }
op! { strided_slice StridedSlice(input: input, begin: input, end: input, strides: input; ) -> Value {begin_mask as "begin_mask": i64, end_mask as "end_mask": i64, ellipsis_mask as "ellipsis_mask": i64, new_axis_mask as "new_axis_mask": i64, shrink_axis_mask as "shrink_axis_mask": i64} }
op! { strided_slice_grad StridedSliceGrad(shape: input, begin: input, end: input, strides: input, dy: input; ) -> Value {begin_mask as "begin_mask": i64, end_mask as "end_mask": i64, ellipsis_mask as "ellipsis_mask": i64, new_axis_mask as "new_axis_mask": i64, shrink_axis_mask as "shrink_axis_mask": i64} }
op! { string_format StringFormat(inputs: inputs; ) -> Value {template as "template": &str, placeholder as "placeholder": &str, summarize as "summarize": i64} }
op! { string_join StringJoin(inputs: inputs; ) -> Value {separator as "separator": &str} }
op! { string_length StringLength(input: input; ) -> Value {unit as "unit": &str} }
op! { string_lower StringLower(input: input; ) -> Value {encoding as "encoding": &str} }
op! { string_n_grams StringNGrams(data: input, data_splits: input; separator as "separator": &str, ngram_widths as "ngram_widths": &[i64], left_pad as "left_pad": &str, right_pad as "right_pad": &str, pad_width as "pad_width": i64, preserve_short_sequences as "preserve_short_sequences": bool) -> [Value; 2] {} }
op! { string_split StringSplit(input: input, delimiter: input; ) -> [Value; 3] {skip_empty as "skip_empty": bool} }
op! { string_split_v2 StringSplitV2(input: input, sep: input; ) -> [Value; 3] {maxsplit as "maxsplit": i64} }
op! { string_strip StringStrip(input: input; ) -> Value {} }
op! { string_to_hash_bucket StringToHashBucket(string_tensor: input; num_buckets as "num_buckets": i64) -> Value {} }
op! { string_to_hash_bucket_fast StringToHashBucketFast(input: input; num_buckets as "num_buckets": i64) -> Value {} }
op! { string_to_hash_bucket_strong StringToHashBucketStrong(input: input; num_buckets as "num_buckets": i64, key as "key": &[i64]) -> Value {} }
op! { string_to_number StringToNumber(string_tensor: input; ) -> Value {out_type as "out_type": DType} }
op! { string_upper StringUpper(input: input; ) -> Value {encoding as "encoding": &str} }
op! { sub Sub(x: input, y: input; ) -> Value {} }
op! { substr Substr(input: input, pos: input, len: input; ) -> Value {unit as "unit": &str} }
op! { sum Sum(input: input, reduction_indices: input; ) -> Value {keep_dims as "keep_dims": bool} }
op! { svd Svd(input: input; ) -> [Value; 3] {compute_uv as "compute_uv": bool, full_matrices as "full_matrices": bool} }
op! { take_many_sparse_from_tensors_map TakeManySparseFromTensorsMap(sparse_handles: input; dtype as "dtype": DType) -> [Value; 3] {container as "container": &str, shared_name as "shared_name": &str} }
op! { tan Tan(x: input; ) -> Value {} }
op! { tanh Tanh(x: input; ) -> Value {} }
op! { tanh_grad TanhGrad(y: input, dy: input; ) -> Value {} }
op! { tensor_array_close_v3 TensorArrayCloseV3(handle: input; ) -> Result<()> {} }
op! { tensor_array_concat_v2 TensorArrayConcatV2(handle: input, flow_in: input; dtype as "dtype": DType) -> [Value; 2] {element_shape_except0 as "element_shape_except0": Option<&[Option<usize>]>} }
op! { tensor_array_concat_v3 TensorArrayConcatV3(handle: input, flow_in: input; dtype as "dtype": DType) -> [Value; 2] {element_shape_except0 as "element_shape_except0": Option<&[Option<usize>]>} }
op! { tensor_array_gather_v3 TensorArrayGatherV3(handle: input, indices: input, flow_in: input; dtype as "dtype": DType) -> Value {element_shape as "element_shape": Option<&[Option<usize>]>} }
op! { tensor_array_grad_v3 TensorArrayGradV3(handle: input, flow_in: input; source as "source": &str) -> [Value; 2] {} }
op! { tensor_array_grad_with_shape TensorArrayGradWithShape(handle: input, flow_in: input, shape_to_prepend: input; source as "source": &str) -> [Value; 2] {} }
op! { tensor_array_read_v3 TensorArrayReadV3(handle: input, index: input, flow_in: input; dtype as "dtype": DType) -> Value {} }
op! { tensor_array_scatter_v3 TensorArrayScatterV3(handle: input, indices: input, value: input, flow_in: input; ) -> Value {} }
op! { tensor_array_size_v3 TensorArraySizeV3(handle: input, flow_in: input; ) -> Value {} }
op! { tensor_array_split_v3 TensorArraySplitV3(handle: input, value: input, lengths: input, flow_in: input; ) -> Value {} }
op! { tensor_array_v3 TensorArrayV3(size: input; dtype as "dtype": DType) -> [Value; 2] {element_shape as "element_shape": Option<&[Option<usize>]>, dynamic_size as "dynamic_size": bool, clear_after_read as "clear_after_read": bool, identical_element_shapes as "identical_element_shapes": bool, tensor_array_name as "tensor_array_name": &str} }
op! { tensor_array_write_v3 TensorArrayWriteV3(handle: input, index: input, value: input, flow_in: input; ) -> Value {} }
op! { tensor_list_concat TensorListConcat(input_handle: input; element_dtype as "element_dtype": DType) -> [Value; 2] {element_shape as "element_shape": Option<&[Option<usize>]>} }
op! { tensor_list_concat_lists TensorListConcatLists(input_a: input, input_b: input; element_dtype as "element_dtype": DType) -> Value {} }
op! { tensor_list_concat_v2 TensorListConcatV2(input_handle: input, element_shape: input, leading_dims: input; element_dtype as "element_dtype": DType) -> [Value; 2] {} }
op! { tensor_list_element_shape TensorListElementShape(input_handle: input; shape_type as "shape_type": DType) -> Value {} }
op! { tensor_list_from_tensor TensorListFromTensor(tensor: input, element_shape: input; ) -> Value {} }
op! { tensor_list_gather TensorListGather(input_handle: input, indices: input, element_shape: input; element_dtype as "element_dtype": DType) -> Value {} }
op! { tensor_list_get_item TensorListGetItem(input_handle: input, index: input, element_shape: input; element_dtype as "element_dtype": DType) -> Value {} }
op! { tensor_list_length TensorListLength(input_handle: input; ) -> Value {} }
op! { tensor_list_pop_back TensorListPopBack(input_handle: input, element_shape: input; element_dtype as "element_dtype": DType) -> [Value; 2] {} }
op! { tensor_list_push_back TensorListPushBack(input_handle: input, tensor: input; ) -> Value {} }
op! { tensor_list_push_back_batch TensorListPushBackBatch(input_handles: input, tensor: input; ) -> Value {} }
op! { tensor_list_reserve TensorListReserve(element_shape: input, num_elements: input; element_dtype as "element_dtype": DType) -> Value {} }
op! { tensor_list_resize TensorListResize(input_handle: input, size: input; ) -> Value {} }
op! { tensor_list_scatter TensorListScatter(tensor: input, indices: input, element_shape: input; ) -> Value {} }
op! { tensor_list_scatter_into_existing_list TensorListScatterIntoExistingList(input_handle: input, tensor: input, indices: input; ) -> Value {} }
op! { tensor_list_scatter_v2 TensorListScatterV2(tensor: input, indices: input, element_shape: input, num_elements: input; ) -> Value {} }
op! { tensor_list_set_item TensorListSetItem(input_handle: input, index: input, item: input; ) -> Value {resize_if_index_out_of_bounds as "resize_if_index_out_of_bounds": bool} }
op! { tensor_list_split TensorListSplit(tensor: input, element_shape: input, lengths: input; ) -> Value {} }
op! { tensor_list_stack TensorListStack(input_handle: input, element_shape: input; element_dtype as "element_dtype": DType) -> Value {num_elements as "num_elements": i64} }
op! { tensor_map_erase TensorMapErase(input_handle: input, key: input; value_dtype as "value_dtype": DType) -> Value {} }
op! { tensor_map_has_key TensorMapHasKey(input_handle: input, key: input; ) -> Value {} }
op! { tensor_map_insert TensorMapInsert(input_handle: input, key: input, value: input; ) -> Value {} }
op! { tensor_map_lookup TensorMapLookup(input_handle: input, key: input; value_dtype as "value_dtype": DType) -> Value {} }
op! { tensor_map_size TensorMapSize(input_handle: input; ) -> Value {} }
op! { tensor_map_stack_keys TensorMapStackKeys(input_handle: input; key_dtype as "key_dtype": DType) -> Value {} }
op! { tensor_scatter_add TensorScatterAdd(tensor: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { tensor_scatter_max TensorScatterMax(tensor: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { tensor_scatter_min TensorScatterMin(tensor: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { tensor_scatter_sub TensorScatterSub(tensor: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { tensor_scatter_update TensorScatterUpdate(tensor: input, indices: input, updates: input; ) -> Value {bad_indices_policy as "bad_indices_policy": &str} }
op! { tensor_strided_slice_update TensorStridedSliceUpdate(input: input, begin: input, end: input, strides: input, value: input; ) -> Value {begin_mask as "begin_mask": i64, end_mask as "end_mask": i64, ellipsis_mask as "ellipsis_mask": i64, new_axis_mask as "new_axis_mask": i64, shrink_axis_mask as "shrink_axis_mask": i64} }
op! { thread_unsafe_unigram_candidate_sampler ThreadUnsafeUnigramCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool, range_max as "range_max": i64) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { tile Tile(input: input, multiples: input; ) -> Value {} }
op! { timestamp Timestamp(; ) -> Value {} }
op! { to_bool ToBool(input: input; ) -> Value {} }
op! { top_k_v2 TopKV2(input: input, k: input; ) -> [Value; 2] {sorted as "sorted": bool, index_type as "index_type": DType} }
op! { transpose Transpose(x: input, perm: input; ) -> Value {} }
op! { tridiagonal_mat_mul TridiagonalMatMul(superdiag: input, maindiag: input, subdiag: input, rhs: input; ) -> Value {} }
op! { tridiagonal_solve TridiagonalSolve(diagonals: input, rhs: input; ) -> Value {partial_pivoting as "partial_pivoting": bool, perturb_singular as "perturb_singular": bool} }
op! { truncate_div TruncateDiv(x: input, y: input; ) -> Value {} }
op! { truncate_mod TruncateMod(x: input, y: input; ) -> Value {} }
op! { truncated_normal TruncatedNormal(shape: input; dtype as "dtype": DType) -> Value {seed as "seed": i64, seed2 as "seed2": i64} }
op! { unicode_decode UnicodeDecode(input: input; input_encoding as "input_encoding": &str) -> [Value; 2] {errors as "errors": &str, replacement_char as "replacement_char": i64, replace_control_characters as "replace_control_characters": bool, tsplits as "Tsplits": DType} }
op! { unicode_decode_with_offsets UnicodeDecodeWithOffsets(input: input; input_encoding as "input_encoding": &str) -> [Value; 3] {errors as "errors": &str, replacement_char as "replacement_char": i64, replace_control_characters as "replace_control_characters": bool, tsplits as "Tsplits": DType} }
op! { unicode_encode UnicodeEncode(input_values: input, input_splits: input; output_encoding as "output_encoding": &str) -> Value {errors as "errors": &str, replacement_char as "replacement_char": i64} }
op! { unicode_script UnicodeScript(input: input; ) -> Value {} }
op! { unicode_transcode UnicodeTranscode(input: input; input_encoding as "input_encoding": &str, output_encoding as "output_encoding": &str) -> Value {errors as "errors": &str, replacement_char as "replacement_char": i64, replace_control_characters as "replace_control_characters": bool} }
op! { uniform_candidate_sampler UniformCandidateSampler(true_classes: input; num_true as "num_true": i64, num_sampled as "num_sampled": i64, unique as "unique": bool, range_max as "range_max": i64) -> [Value; 3] {seed as "seed": i64, seed2 as "seed2": i64} }
op! { uniform_dequantize UniformDequantize(input: input, scales: input, zero_points: input; tout as "Tout": DType, quantization_min_val as "quantization_min_val": i64, quantization_max_val as "quantization_max_val": i64) -> Value {quantization_axis as "quantization_axis": i64} }
op! { uniform_quantize UniformQuantize(input: input, scales: input, zero_points: input; tout as "Tout": DType, quantization_min_val as "quantization_min_val": i64, quantization_max_val as "quantization_max_val": i64) -> Value {quantization_axis as "quantization_axis": i64} }
op! { uniform_quantized_add UniformQuantizedAdd(lhs: input, rhs: input, lhs_scales: input, lhs_zero_points: input, rhs_scales: input, rhs_zero_points: input, output_scales: input, output_zero_points: input; lhs_quantization_min_val as "lhs_quantization_min_val": i64, lhs_quantization_max_val as "lhs_quantization_max_val": i64, rhs_quantization_min_val as "rhs_quantization_min_val": i64, rhs_quantization_max_val as "rhs_quantization_max_val": i64, output_quantization_min_val as "output_quantization_min_val": i64, output_quantization_max_val as "output_quantization_max_val": i64) -> Value {lhs_quantization_axis as "lhs_quantization_axis": i64, rhs_quantization_axis as "rhs_quantization_axis": i64, output_quantization_axis as "output_quantization_axis": i64} }
op! { uniform_quantized_clip_by_value UniformQuantizedClipByValue(operand: input, min: input, max: input, scales: input, zero_points: input; quantization_min_val as "quantization_min_val": i64, quantization_max_val as "quantization_max_val": i64) -> Value {quantization_axis as "quantization_axis": i64} }
op! { uniform_quantized_dot UniformQuantizedDot(lhs: input, rhs: input, lhs_scales: input, lhs_zero_points: input, rhs_scales: input, rhs_zero_points: input, output_scales: input, output_zero_points: input; tout as "Tout": DType, lhs_quantization_min_val as "lhs_quantization_min_val": i64, lhs_quantization_max_val as "lhs_quantization_max_val": i64, rhs_quantization_min_val as "rhs_quantization_min_val": i64, rhs_quantization_max_val as "rhs_quantization_max_val": i64, output_quantization_min_val as "output_quantization_min_val": i64, output_quantization_max_val as "output_quantization_max_val": i64) -> Value {lhs_quantization_axis as "lhs_quantization_axis": i64, rhs_quantization_axis as "rhs_quantization_axis": i64, output_quantization_axis as "output_quantization_axis": i64} }
op! { uniform_quantized_dot_hybrid UniformQuantizedDotHybrid(lhs: input, rhs: input, rhs_scales: input, rhs_zero_points: input; tout as "Tout": DType, rhs_quantization_min_val as "rhs_quantization_min_val": i64, rhs_quantization_max_val as "rhs_quantization_max_val": i64) -> Value {rhs_quantization_axis as "rhs_quantization_axis": i64} }
op! { uniform_requantize UniformRequantize(input: input, input_scales: input, input_zero_points: input, output_scales: input, output_zero_points: input; tout as "Tout": DType, input_quantization_min_val as "input_quantization_min_val": i64, input_quantization_max_val as "input_quantization_max_val": i64, output_quantization_min_val as "output_quantization_min_val": i64, output_quantization_max_val as "output_quantization_max_val": i64) -> Value {input_quantization_axis as "input_quantization_axis": i64, output_quantization_axis as "output_quantization_axis": i64} }
op! { unique Unique(x: input; ) -> [Value; 2] {out_idx as "out_idx": DType} }
op! { unique_v2 UniqueV2(x: input, axis: input; ) -> [Value; 2] {out_idx as "out_idx": DType} }
op! { unique_with_counts UniqueWithCounts(x: input; ) -> [Value; 3] {out_idx as "out_idx": DType} }
op! { unique_with_counts_v2 UniqueWithCountsV2(x: input, axis: input; ) -> [Value; 3] {out_idx as "out_idx": DType} }
op! { unpack Unpack(value: input; num as "num": i64) -> Result<Vec<Value>> {axis as "axis": i64} }
op! { unravel_index UnravelIndex(indices: input, dims: input; ) -> Value {} }
op! { unsorted_segment_join UnsortedSegmentJoin(inputs: input, segment_ids: input, num_segments: input; ) -> Value {separator as "separator": &str} }
op! { unsorted_segment_max UnsortedSegmentMax(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { unsorted_segment_min UnsortedSegmentMin(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { unsorted_segment_prod UnsortedSegmentProd(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { unsorted_segment_sum UnsortedSegmentSum(data: input, segment_ids: input, num_segments: input; ) -> Value {} }
op! { upper_bound UpperBound(sorted_inputs: input, values: input; ) -> Value {out_type as "out_type": DType} }
op! { var_handle_op VarHandleOp(; dtype as "dtype": DType, shape as "shape": Option<&[Option<usize>]>) -> Value {container as "container": &str, shared_name as "shared_name": &str, debug_name as "debug_name": &str, allowed_devices as "allowed_devices": &[&str]} }
op! { var_is_initialized_op VarIsInitializedOp(resource: input; ) -> Value {} }
op! { variable_shape VariableShape(input: input; ) -> Value {out_type as "out_type": DType} }
op! { where_ Where(input: input; ) -> Value {} }
op! { write_file WriteFile(filename: input, contents: input; ) -> Result<()> {} }
op! { xdivy Xdivy(x: input, y: input; ) -> Value {} }
op! { xlog1py Xlog1py(x: input, y: input; ) -> Value {} }
op! { xlogy Xlogy(x: input, y: input; ) -> Value {} }
op! { zeros_like ZerosLike(x: input; ) -> Value {} }
op! { zeta Zeta(x: input, q: input; ) -> Value {} }
