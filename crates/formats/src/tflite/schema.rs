//! The facts of TFLite's schema: the numbers of its types and operators, and the fields of their options.

use Kind::{Bool, Byte, Float, Floats, Int, Ints, Long, Longs, Text};
use thalweg_tensor::{DType, Result, error};

pub(super) const VERSION: u32 = 3;

/// The builtin operators, by their numbers.
#[rustfmt::skip]
pub const BUILTINS: &[&str] = &[
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE",
    "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D",
    "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU_N1_TO_1",
    "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS",
    "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD", "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER",
    "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB", "DIV", "SQUEEZE",
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
    "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM", "ARG_MAX", "MINIMUM", "LESS",
    "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN", "TRANSPOSE_CONV",
    "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW",
    "ARG_MIN", "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT", "LOGICAL_AND", "LOGICAL_NOT",
    "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE",
    "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE", "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL",
    "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE", "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE",
    "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH", "IF", "WHILE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5",
    "SCATTER_ND", "SELECT_V2", "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
    "CALL_ONCE", "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE", "HASHTABLE_FIND",
    "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE",
    "ASSIGN_VARIABLE", "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU",
    "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM",
    "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC",
    "STABLEHLO_ADD", "STABLEHLO_DIVIDE", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_RESHAPE",
    "STABLEHLO_CLAMP", "STABLEHLO_CONCATENATE", "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CONVOLUTION",
    "STABLEHLO_SLICE", "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS", "STABLEHLO_AND",
    "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR", "STABLEHLO_LOG", "STABLEHLO_MINIMUM",
    "STABLEHLO_NEGATE", "STABLEHLO_OR", "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
    "STABLEHLO_SUBTRACT", "STABLEHLO_TANH", "STABLEHLO_SCATTER", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT",
    "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD", "STABLEHLO_IOTA",
    "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT", "STABLEHLO_WHILE", "STABLEHLO_GATHER",
    "STABLEHLO_TRANSPOSE", "DILATE", "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE",
    "STABLEHLO_SHIFT_LEFT", "STABLEHLO_CBRT", "STABLEHLO_CASE",
];

/// The types by their numbers, each with the bits that an element takes if those are fewer than its dtype's.
#[rustfmt::skip]
pub(super) const TYPES: &[(DType, Option<usize>)] = &[
    (DType::F32, None), (DType::F16, None), (DType::I32, None), (DType::U8, None), (DType::I64, None),
    (DType::String, None), (DType::Bool, None), (DType::I16, None), (DType::C64, None), (DType::I8, None),
    (DType::F64, None), (DType::C128, None), (DType::U64, None), (DType::Resource, None), (DType::Variant, None),
    (DType::U32, None), (DType::U16, None), (DType::I8, Some(4)), (DType::BF16, None), (DType::I8, Some(2)),
    (DType::U8, Some(4)),
];

pub(super) fn type_numbered(number: u8) -> Result<(DType, Option<usize>)> {
    let found = TYPES.get(usize::from(number)).copied();
    found.ok_or_else(|| error!(Unimplemented, "Thalweg lacks TFLite's type numbered {number}"))
}

/// What an operator applies to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    None,
    Relu,
    ReluN1To1,
    Relu6,
    Tanh,
    SignBit,
}

impl Activation {
    /// The name of the option.
    pub const OPTION: &str = "fused_activation_function";
    pub const ALL: [Activation; 6] = [Self::None, Self::Relu, Self::ReluN1To1, Self::Relu6, Self::Tanh, Self::SignBit];

    pub fn numbered(number: usize) -> Result<Activation> {
        Activation::ALL.get(number).copied().ok_or_else(|| error!("there is no activation numbered {number}"))
    }

    /// What it clamps to. The last two do more than that, but only in recurrent operators.
    pub fn bounds(self) -> [f32; 2] {
        match self {
            Activation::Relu => [0.0, f32::INFINITY],
            Activation::ReluN1To1 => [-1.0, 1.0],
            Activation::Relu6 => [0.0, 6.0],
            _ => [f32::NEG_INFINITY, f32::INFINITY],
        }
    }
}

/// The type of an option, with its default if that can be other than zero.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Bool(bool),
    Byte,
    Int(i32),
    Long,
    Float,
    /// One of [`TYPES`].
    Type(u8),
    Text,
    Ints,
    Longs,
    Floats,
}

/// An option by its name. One with no name is of no use here, and only holds its place.
pub(super) type Field = (&'static str, Kind);

/// The numbers of the second union of options follow those of the first from here.
pub(super) const SECOND_UNION: u16 = 256;

const UNUSED: Field = ("", Byte);
const ACTIVATION: Field = (Activation::OPTION, Byte);
const ASYMMETRIC: Field = flag("asymmetric_quantize_inputs");
const PADDING: Field = ("padding", Byte);
const STRIDE_W: Field = int("stride_w");
const STRIDE_H: Field = int("stride_h");
const DILATION_D: Field = ("dilation_d_factor", Int(1));
const DILATION_W: Field = ("dilation_w_factor", Int(1));
const DILATION_H: Field = ("dilation_h_factor", Int(1));
const CELL_CLIP: Field = ("cell_clip", Float);
const PROJECTION_CLIP: Field = ("proj_clip", Float);
const ALIGN_CORNERS: Field = flag("align_corners");
const HALF_PIXELS: Field = flag("half_pixel_centers");
const TIME_MAJOR: Field = flag("time_major");

const fn int(name: &'static str) -> Field {
    (name, Int(0))
}

const fn flag(name: &'static str) -> Field {
    (name, Bool(false))
}

/// The number of an operator's table of options, and its fields in order.
#[rustfmt::skip]
pub(super) fn options_of(operator: &str) -> Option<(u16, &'static [Field])> {
    macro_rules! table {
        ($number:expr; $($field:expr),+) => { ($number, const { &[$($field),+] }) };
    }
    Some(match operator {
        "CONV_2D" => table!(1; PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, ("quantized_bias_type", Kind::Type(0))),
        "DEPTHWISE_CONV_2D" => table!(2; PADDING, STRIDE_W, STRIDE_H, int("depth_multiplier"), ACTIVATION, DILATION_W, DILATION_H),
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => table!(5; PADDING, STRIDE_W, STRIDE_H, int("filter_width"), int("filter_height"), ACTIVATION),
        "SVDF" => table!(6; int("rank"), ACTIVATION, ASYMMETRIC),
        "RNN" => table!(7; ACTIVATION, ASYMMETRIC),
        "FULLY_CONNECTED" => table!(8; ACTIVATION, ("weights_format", Byte), flag("keep_num_dims"), ASYMMETRIC, ("quantized_bias_type", Kind::Type(0))),
        "SOFTMAX" => table!(9; ("beta", Float)),
        "CONCATENATION" => table!(10; int("axis"), ACTIVATION),
        "ADD" => table!(11; ACTIVATION, ("pot_scale_int16", Bool(true))),
        "L2_NORMALIZATION" => table!(12; ACTIVATION),
        "LOCAL_RESPONSE_NORMALIZATION" => table!(13; int("radius"), ("bias", Float), ("alpha", Float), ("beta", Float)),
        "LSTM" => table!(14; ACTIVATION, CELL_CLIP, PROJECTION_CLIP, ("kernel_type", Byte), ASYMMETRIC),
        "RESIZE_BILINEAR" => table!(15; UNUSED, UNUSED, ALIGN_CORNERS, HALF_PIXELS),
        "RESHAPE" => table!(17; ("new_shape", Ints)),
        "SPACE_TO_DEPTH" => table!(19; int("block_size")),
        "MUL" => table!(21; ACTIVATION),
        "GATHER" => table!(23; int("axis"), int("batch_dims")),
        "MEAN" | "SUM" | "REDUCE_PROD" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_ANY" | "REDUCE_ALL" => table!(27; flag("keep_dims")),
        "SUB" => table!(28; ACTIVATION, ("pot_scale_int16", Bool(true))),
        "DIV" => table!(29; ACTIVATION),
        "SQUEEZE" => table!(30; ("squeeze_dims", Ints)),
        "UNIDIRECTIONAL_SEQUENCE_RNN" => table!(31; TIME_MAJOR, ACTIVATION, ASYMMETRIC),
        "STRIDED_SLICE" => table!(32; int("begin_mask"), int("end_mask"), int("ellipsis_mask"), int("new_axis_mask"), int("shrink_axis_mask"), flag("offset")),
        "SPLIT" => table!(35; int("num_splits")),
        "ARG_MAX" => table!(40; ("output_type", Kind::Type(0))),
        "TRANSPOSE_CONV" => table!(49; PADDING, STRIDE_W, STRIDE_H, ACTIVATION, ("quantized_bias_type", Kind::Type(0))),
        "SPARSE_TO_DENSE" => table!(50; flag("validate_indices")),
        "SHAPE" => table!(55; ("out_type", Kind::Type(0))),
        "ARG_MIN" => table!(57; ("output_type", Kind::Type(0))),
        "FAKE_QUANT" => table!(58; ("min", Float), ("max", Float), int("num_bits"), flag("narrow_range")),
        "PACK" => table!(59; int("values_count"), int("axis")),
        "ONE_HOT" => table!(61; int("axis")),
        "UNPACK" => table!(64; int("num"), int("axis")),
        "BIDIRECTIONAL_SEQUENCE_LSTM" => table!(69; ACTIVATION, CELL_CLIP, PROJECTION_CLIP, flag("merge_outputs"), ("time_major", Bool(true)), ASYMMETRIC),
        "BIDIRECTIONAL_SEQUENCE_RNN" => table!(70; TIME_MAJOR, ACTIVATION, flag("merge_outputs"), ASYMMETRIC),
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => table!(71; ACTIVATION, CELL_CLIP, PROJECTION_CLIP, TIME_MAJOR, ASYMMETRIC, flag("diagonal_recurrent_tensors")),
        "RESIZE_NEAREST_NEIGHBOR" => table!(74; ALIGN_CORNERS, HALF_PIXELS),
        "LEAKY_RELU" => table!(75; ("alpha", Float)),
        "MIRROR_PAD" => table!(77; ("mode", Byte)),
        "SPLIT_V" => table!(79; int("num_splits")),
        "UNIQUE" => table!(80; ("idx_out_type", Kind::Type(2))),
        "REVERSE_SEQUENCE" => table!(87; int("seq_dim"), int("batch_dim")),
        "IF" => table!(92; int("then_subgraph_index"), int("else_subgraph_index")),
        "WHILE" => table!(93; int("cond_subgraph_index"), int("body_subgraph_index")),
        "DEPTH_TO_SPACE" => table!(94; int("block_size")),
        "BATCH_MATMUL" => table!(101; flag("adj_x"), flag("adj_y"), ASYMMETRIC),
        "CUMSUM" => table!(102; flag("exclusive"), flag("reverse")),
        "CALL_ONCE" => table!(103; int("init_subgraph_index")),
        "CONV_3D" | "CONV_3D_TRANSPOSE" => table!(106; PADDING, int("stride_d"), STRIDE_W, STRIDE_H, ACTIVATION, DILATION_D, DILATION_W, DILATION_H),
        "HASHTABLE" => table!(107; int("table_id"), ("key_dtype", Kind::Type(0)), ("value_dtype", Kind::Type(0))),
        "VAR_HANDLE" => table!(111; ("container", Text), ("shared_name", Text)),
        "RANDOM_UNIFORM" | "RANDOM_STANDARD_NORMAL" | "MULTINOMIAL" => table!(114; ("seed", Long), ("seed2", Long)),
        "BUCKETIZE" => table!(115; ("boundaries", Floats)),
        "GELU" => table!(116; flag("approximate")),
        "STABLEHLO_SCATTER" => table!(SECOND_UNION + 7; UNUSED, ("update_window_dims", Longs), ("inserted_window_dims", Longs), ("scatter_dims_to_operand_dims", Longs), ("index_vector_dim", Long), UNUSED, int("update_computation_subgraph_index")),
        "STABLEHLO_PAD" => table!(SECOND_UNION + 10; ("edge_padding_low", Longs), ("edge_padding_high", Longs), ("interior_padding", Longs)),
        "STABLEHLO_REDUCE_WINDOW" => table!(SECOND_UNION + 13; ("window_dimensions", Longs), ("window_strides", Longs), ("base_dilations", Longs), ("window_dilations", Longs), ("padding", Longs), int("body_subgraph_index")),
        "STABLEHLO_GATHER" => table!(SECOND_UNION + 16; ("offset_dims", Longs), ("collapsed_slice_dims", Longs), ("start_index_map", Longs), ("index_vector_dim", Long), ("slice_sizes", Longs)),
        "STABLEHLO_COMPOSITE" => table!(SECOND_UNION + 21; ("name", Text), int("decomposition_subgraph_index")),
        "STABLEHLO_CASE" => table!(SECOND_UNION + 23; ("branch_subgraph_indices", Ints)),
        _ => return None,
    })
}
