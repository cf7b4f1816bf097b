/* Matrix products and convolutions.

   A row of the left operand is read where it lies, as runs at fixed offsets: one run for a matrix, and one for each
   line of taps for a convolution. The right operand is packed as panels [depth][width], and its bias is padded alike.
   A width is 1 or a multiple of 16, so the same weights serve every instruction set. */

#define MAX_BLOCK_ROWS 480

struct product;

/* Computes some rows of up to `columns` columns, from `column` on. `at` is where the first result goes. */
struct tile {
  const struct product* product;
  const struct epilogue* then;
  const f32* const* rows;
  const f32* panel;
  f32* out;
  idx at, column;
  int count, columns;
  /* Where to prefetch, as weights often come from main memory. */
  uintptr_t ahead;
};

struct kernel {
  void (*compute)(const struct tile*);
  int rows, columns;
};

struct product {
  /* The rows, as four nested axes of the left operand. */
  idx sizes[4], strides[4];
  const idx* runs;
  idx run_count, run_len, columns, width, out_stride;
  /* The second kernel takes the odd rows at the end, one at a time. */
  struct kernel many, one;
};

INLINE void compute_tile(const struct tile* tile, const int rows, const int vectors) {
  const struct product* product = tile->product;
  const struct epilogue then = *tile->then;
  const f32 *panel = tile->panel, *left[8];
  const idx width = product->width, out_stride = product->out_stride;
  uintptr_t ahead = tile->ahead;
  vec sums[8][4];
  UNROLLED for (int v = 0; v < vectors; v++) {
    vec bias = then.bias ? v_load(then.bias + tile->column + v * LANES, LANES) : v_splat(0);
    UNROLLED for (int r = 0; r < rows; r++) sums[r][v] = bias;
  }
  UNROLLED for (int r = 0; r < rows; r++) left[r] = tile->rows[MIN(r, tile->count - 1)];
  for (idx run = 0; run < product->run_count; run++) {
    for (idx k = product->runs[run], end = k + product->run_len; k < end; k++, panel += width, ahead += 64) {
      vec right[4];
      if (rows > 1) __builtin_prefetch((const void*)ahead, 0, 2);
      UNROLLED for (int v = 0; v < vectors; v++) right[v] = v_load(panel + v * LANES, LANES);
      UNROLLED for (int r = 0; r < rows; r++) {
        vec element = v_splat(left[r][k]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = v_mul_add(element, right[v], sums[r][v]);
      }
    }
  }
  f32* out = tile->out;
  const idx at = tile->at;
  const int count = tile->count, columns = tile->columns;
  if (count == rows && columns == vectors * LANES) {
    UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)
        v_finish(out, at + r * out_stride + v * LANES, sums[r][v], &then, LANES);
    return;
  }
  /* Indexing `sums` by a variable would keep it out of the registers. */
  vec spilled[8][4];
  UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++) spilled[r][v] = sums[r][v];
  for (int r = 0; r < MIN(count, rows); r++)
    for (int v = 0; v < vectors && v * LANES < columns; v++)
      v_finish(out, at + r * out_stride + v * LANES, spilled[r][v], &then, MIN(columns - v * LANES, LANES));
}

INLINE void add_dots(vec sums[8][4], const f32* const* left, idx at, const f32* const* panels, idx k, const int rows,
                     const int columns, const int count) {
  vec right[4];
  UNROLLED for (int c = 0; c < columns; c++) right[c] = v_load(panels[c] + k, count);
  UNROLLED for (int r = 0; r < rows; r++) {
    const vec elements = v_load(left[r] + at, count);
    UNROLLED for (int c = 0; c < columns; c++) sums[r][c] = v_mul_add(elements, right[c], sums[r][c]);
  }
}

/* With too few columns to fill a vector, each is a panel of its own, and the vectors lie along the depth. */
INLINE void compute_dots(const struct tile* tile, const int rows, const int columns) {
  const struct product* product = tile->product;
  const struct epilogue* then = tile->then;
  const idx len = product->run_len, whole = len - len % LANES;
  const f32 *left[8], *panels[4];
  vec sums[8][4];
  UNROLLED for (int c = 0; c < columns; c++) {
    panels[c] = tile->panel + MIN(c, tile->columns - 1) * product->run_count * len;
    UNROLLED for (int r = 0; r < rows; r++) sums[r][c] = v_splat(0);
  }
  UNROLLED for (int r = 0; r < rows; r++) left[r] = tile->rows[MIN(r, tile->count - 1)];
  for (idx run = 0; run < product->run_count; run++) {
    const idx at = product->runs[run];
    for (idx k = 0; k < whole; k += LANES) add_dots(sums, left, at + k, panels, run * len + k, rows, columns, LANES);
    if (whole < len) add_dots(sums, left, at + whole, panels, run * len + whole, rows, columns, (int)(len - whole));
  }
  UNROLLED for (int r = 0; r < rows; r++) {
    vec row = v_splat(0);
    UNROLLED for (int c = 0; c < columns; c++) row = v_select(v_first(c), row, v_across_add(sums[r][c]));
    if (then->bias) row += v_load(then->bias + tile->column, tile->columns);
    if (r < tile->count) v_finish(tile->out, tile->at + r * product->out_stride, row, then, tile->columns);
  }
}

#define TILE(rows, vectors) \
  ROUTINE void compute_##rows##x##vectors(const struct tile* tile) { compute_tile(tile, rows, vectors); }
#define KERNEL(rows, vectors) {compute_##rows##x##vectors, rows, vectors * LANES}
#define DOT_ROWS (LANES == 16 ? 4 : 2)

ROUTINE void compute_column(const struct tile* tile) { compute_dots(tile, 8, 1); }
ROUTINE void compute_columns(const struct tile* tile) { compute_dots(tile, DOT_ROWS, 4); }
#define COLUMN {compute_column, 8, 1}
#define COLUMNS {compute_columns, DOT_ROWS, 4}

/* The kernels for a panel of each width, as the registers allow. */
#if LANES == 16
TILE(8, 1)
TILE(8, 2)
TILE(8, 3)
TILE(6, 4)
TILE(1, 1)
TILE(1, 2)
TILE(1, 3)
TILE(1, 4)
#define MANY_16 KERNEL(8, 1)
#define MANY_32 KERNEL(8, 2)
#define MANY_48 KERNEL(8, 3)
#define MANY_64 KERNEL(6, 4)
#define ONE_16 KERNEL(1, 1)
#define ONE_32 KERNEL(1, 2)
#define ONE_48 KERNEL(1, 3)
#define ONE_64 KERNEL(1, 4)
#else
#if LANES == 8
TILE(6, 2)
TILE(1, 2)
TILE(1, 4)
#define MANY_16 KERNEL(6, 2)
#define ONE_16 KERNEL(1, 2)
#elif defined(__aarch64__) || defined(__VSX__)
TILE(6, 4)
TILE(1, 4)
#define MANY_16 KERNEL(6, 4)
#define ONE_16 KERNEL(1, 4)
#else
TILE(4, 2)
TILE(1, 4)
#define MANY_16 KERNEL(4, 2)
#define ONE_16 KERNEL(1, 4)
#endif
#define MANY_32 MANY_16
#define MANY_48 MANY_16
#define MANY_64 MANY_16
#define ONE_32 KERNEL(1, 4)
#define ONE_48 ONE_16
#define ONE_64 KERNEL(1, 4)
#endif

/* Computes the rows from `first` to before `last`, which are at most MAX_BLOCK_ROWS. */
ROUTINE void multiply(const struct product* product, f32* out, const f32* left, const f32* right,
                      const struct epilogue* then, idx first, idx last) {
  const f32* rows[MAX_BLOCK_ROWS];
  /* A kernel of dot products takes several panels of one column as one. */
  const idx count = last - first, width = product->width > 1 ? product->width : product->many.columns;
  const idx panel_len = product->run_count * product->run_len * width;
  for (idx row = 0; row < count;) {
    const idx *sizes = product->sizes, *strides = product->strides;
    idx x = (first + row) % sizes[3], line = (first + row) / sizes[3];
    const f32* start = left + line / sizes[2] / sizes[1] * strides[0] + line / sizes[2] % sizes[1] * strides[1] +
                       line % sizes[2] * strides[2];
    for (; x < sizes[3] && row < count; x++) rows[row++] = start + x * strides[3];
  }
  const idx odd = count % product->many.rows, whole = odd <= 2 && product->width > 1 ? count - odd : count;
  struct tile tile = {product, then, rows, right, out, 0, 0, 0, 0, 0};
  for (idx start = 0; start < product->columns; start += width, right += panel_len) {
    const idx end = MIN(start + width, product->columns);
    idx fetched = 0;
    for (int is_odd = 0; is_odd < 2; is_odd++) {
      const struct kernel kernel = is_odd ? product->one : product->many;
      for (tile.column = start; tile.column < end; tile.column += kernel.columns) {
        tile.panel = right + (tile.column - start);
        tile.columns = (int)MIN(end - tile.column, kernel.columns);
        for (idx row = is_odd ? whole : 0; row < (is_odd ? count : whole); row += kernel.rows) {
          /* A tile fetches a line for each step of the depth, so the first few fetch all of the next panel. */
          tile.ahead = (uintptr_t)right + 4 * (uintptr_t)(fetched < panel_len ? panel_len + fetched : 0);
          fetched += 16 * product->run_count * product->run_len;
          tile.rows = rows + row;
          tile.count = (int)MIN(count - row, kernel.rows);
          tile.at = (first + row) * product->out_stride + tile.column;
          kernel.compute(&tile);
        }
      }
    }
  }
}

/* Packs a right operand that is known only at run time. */
ROUTINE void pack(f32* to, const f32* from, idx depth, idx columns, idx width, idx depth_stride, idx column_stride) {
  for (idx start = 0; start < columns; start += width) {
    for (idx k = 0; k < depth; k++, to += width) {
      const f32* line = from + k * depth_stride + start * column_stride;
      const idx count = MIN(columns - start, width);
      idx column = 0;
      for (; column_stride == 1 && column + LANES <= count; column += LANES)
        v_store(to + column, v_load(line + column, LANES), LANES);
      for (; column < count; column++) to[column] = line[column * column_stride];
      for (; column < width; column++) to[column] = 0;
    }
  }
}
