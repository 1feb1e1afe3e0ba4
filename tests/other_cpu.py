"""A pytest plugin that gives the fused engine AVX-512's tiles and bfloat16 on any CPU.

LLVM splits the wide vectors into those that the CPU has. Only the bfloat16 instruction is replaced,
by Intel's definition of it. Use a NUMBA_CACHE_DIR of its own.
"""

from foldeddbn.backends.cpu import features

features.VECTOR_BYTES, features.L2_BYTES, features.BFLOAT16 = 64, 2**20, True

from foldeddbn.backends.cpu.vectors import INT, Emitter  # noqa: E402

real = Emitter.multiply_add


def multiply_add(self, x, y, total):
    if not self.paired:
        return real(self, x, y, total)
    build = self.ir
    words = [build.bitcast(z, self.integers) for z in (x, y)]
    high = [build.and_(z, self.splat(INT(-0x10000))) for z in words]
    low = [build.shl(z, self.splat(INT(16))) for z in words]
    for halves in (high, low):
        total = build.fadd(total, build.fmul(*(build.bitcast(z, self.type) for z in halves)))
    return total


Emitter.multiply_add = multiply_add
