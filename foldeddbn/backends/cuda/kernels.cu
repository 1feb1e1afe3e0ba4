// These kernels do the elementwise work. The back end defines `real` and the plan's columns.
// `half` is a matrix's bfloat16 copy, which cuBLAS reads, or null in other precisions.

typedef long long whole;
typedef unsigned long long bits64;
typedef unsigned short bits16;

#define KERNEL extern "C" __global__ void
#define SHAPE int rows, int columns
#define OUT real* out, bits16* half

// Rows are padded to ALIGN numbers. No kernel writes the padding, so it stays zero.
#define EACH_ELEMENT                                                                  \
    for (whole stride = (columns + ALIGN - 1) / ALIGN * ALIGN, i, j,                  \
               at = (whole)blockIdx.x * blockDim.x + threadIdx.x;                     \
         at < rows * stride; at += (whole)gridDim.x * blockDim.x)                     \
        if (i = at / stride, j = at - i * stride, j < columns)

__device__ inline void store(OUT, whole at, real value) {
    out[at] = value;
    if (half) {  // The value is rounded to the nearest, with ties to even.
        unsigned bits = __float_as_uint((float)value);
        half[at] = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
}

KERNEL refresh(SHAPE, OUT) {
    EACH_ELEMENT store(out, half, at, out[at]);
}

KERNEL clear(SHAPE, OUT) {
    EACH_ELEMENT store(out, half, at, 0);
}

// The entry after KEY counts steps, so that a replayed graph moves through the plan by itself.
KERNEL advance(const double* plan, double* plan_row) {
    whole step = (whole)plan_row[KEY + 1];
    for (int c = 0; c <= KEY; c++) plan_row[c] = plan[step * (KEY + 1) + c];
    plan_row[KEY + 1] = step + 1;
}

KERNEL gather(SHAPE, OUT, const void* values, int bytes, const whole* order,
              const double* offset, const double* span, const double* plan_row) {
    EACH_ELEMENT {
        whole from = order[(whole)plan_row[START] + i] * columns + j;
        double x = bytes == 1   ? ((const unsigned char*)values)[from]
                   : bytes == 4 ? ((const float*)values)[from]
                                : ((const double*)values)[from];
        store(out, half, at, (x - offset[j]) / span[j]);
    }
}

KERNEL activate(SHAPE, OUT, const real* bias, int logistic, int sign) {
    EACH_ELEMENT {
        real z = out[at] + bias[j];
        store(out, half, at, sign * (logistic ? 1 / (1 + exp(-z)) : z));
    }
}

KERNEL slope(SHAPE, OUT, const real* a) {
    EACH_ELEMENT store(out, half, at, out[at] * a[at] * (1 - a[at]));
}

KERNEL residual(SHAPE, OUT, const real* x, const real* y, int sloped, double* errors) {
    double total = 0;
    EACH_ELEMENT {
        real difference = x[at] - y[at];
        total += (double)difference * difference;
        store(out, half, at, sloped ? difference * y[at] * (1 - y[at]) : difference);
    }
    for (int gap = warpSize / 2; gap > 0; gap /= 2) total += __shfl_down_sync(~0u, total, gap);
    if (threadIdx.x % warpSize == 0) atomicAdd(errors + blockIdx.x % ERROR_SLOTS, total);
}

// This kernel makes the same SplitMix64 draws as the CPU does.
KERNEL sample(SHAPE, OUT, const real* mean, int logistic, const double* plan_row, int first) {
    EACH_ELEMENT {
        bits64 z = (bits64)plan_row[KEY] + (bits64)((first + i) * columns + j) * 0x9E3779B97F4A7C15ull;
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
        z = (z ^ z >> 27) * 0x94D049BB133111EBull;
        z ^= z >> 31;
        double u = ((z >> 40) + 0.5) / 16777216, v = ((z & 0xFFFFFF) + 0.5) / 16777216;
        store(out, half, at,
              logistic ? u < mean[at] : mean[at] + sqrt(-2 * log(u)) * cos(6.283185307179586 * v));
    }
}

KERNEL momentum(SHAPE, OUT, const real* g, real* v, double decay, const double* plan_row) {
    real keep = plan_row[MOMENTUM], rate = plan_row[RATE], shrink = decay;
    EACH_ELEMENT {
        real step = keep * v[at] + rate * (g[at] - shrink * out[at]);
        v[at] = step;
        store(out, half, at, out[at] + step);
    }
}

KERNEL adam(SHAPE, OUT, const real* g, real* m, real* v,
            double decay, double beta2, double epsilon, const double* plan_row) {
    real rate = plan_row[RATE], gain1 = 1 - plan_row[MOMENTUM], gain2 = 1 - beta2;
    EACH_ELEMENT {
        real mean = m[at] + gain1 * (g[at] - m[at]);
        real square = v[at] + gain2 * (g[at] * g[at] - v[at]);
        m[at] = mean, v[at] = square;
        real step = mean / (sqrt(square) + (real)epsilon) - (real)decay * out[at];
        store(out, half, at, out[at] + rate * step);
    }
}
