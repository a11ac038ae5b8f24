// lanes.h: a register of REGISTER_BYTES, and what the compiler does well with it on any CPU.
//
// A `width` is the size of a lane in bytes. It is always a constant once the caller is inlined, so
// each switch on it leaves one instruction.
#pragma once

#include "kernel/sets/set.h"

#define LANES_OF(type) type __attribute__((vector_size(REGISTER_BYTES)))
typedef LANES_OF(uint64_t) lanes; // Any register. The others say how an operator is to read one.
typedef LANES_OF(uint8_t) u8_lanes;
typedef LANES_OF(uint16_t) u16_lanes;
typedef LANES_OF(uint32_t) u32_lanes;
typedef LANES_OF(int8_t) i8_lanes;
typedef LANES_OF(int16_t) i16_lanes;
typedef LANES_OF(int32_t) i32_lanes;
typedef LANES_OF(int64_t) i64_lanes;
typedef LANES_OF(float) f32_lanes;
typedef LANES_OF(double) f64_lanes;

#define LANE_COUNT(width) ((size_t)REGISTER_BYTES / (width))

// A line is the same on every set, and takes one or more registers.
#define LINE_BYTES 64
#define LINE_REGISTERS (LINE_BYTES / REGISTER_BYTES)

static HR_ALWAYS_INLINE lanes load(const void *at) {
    lanes loaded;
    memcpy(&loaded, at, sizeof loaded);
    return loaded;
}

static HR_ALWAYS_INLINE void store(void *at, lanes value) {
    memcpy(at, &value, sizeof value);
}

// The value in every lane.
static HR_ALWAYS_INLINE lanes repeat(size_t width, uint64_t value) {
    return width == 1   ? (lanes)((u8_lanes){0} + (uint8_t)value)
           : width == 2 ? (lanes)((u16_lanes){0} + (uint16_t)value)
           : width == 4 ? (lanes)((u32_lanes){0} + (uint32_t)value)
                        : (lanes){0} + value;
}

// Wraps.
static HR_ALWAYS_INLINE lanes add(size_t width, lanes a, lanes b) {
    return width == 1   ? (lanes)((u8_lanes)a + (u8_lanes)b)
           : width == 2 ? (lanes)((u16_lanes)a + (u16_lanes)b)
           : width == 4 ? (lanes)((u32_lanes)a + (u32_lanes)b)
                        : a + b;
}

// All ones in the lanes that are equal, and zero in the others.
static HR_ALWAYS_INLINE lanes equal(size_t width, lanes a, lanes b) {
    return width == 1   ? (lanes)((u8_lanes)a == (u8_lanes)b)
           : width == 2 ? (lanes)((u16_lanes)a == (u16_lanes)b)
           : width == 4 ? (lanes)((u32_lanes)a == (u32_lanes)b)
                        : (lanes)(a == b);
}

// The same where `a` is the greater, as a signed integer.
static HR_ALWAYS_INLINE lanes greater(size_t width, lanes a, lanes b) {
    return width == 1   ? (lanes)((i8_lanes)a > (i8_lanes)b)
           : width == 2 ? (lanes)((i16_lanes)a > (i16_lanes)b)
           : width == 4 ? (lanes)((i32_lanes)a > (i32_lanes)b)
                        : (lanes)((i64_lanes)a > (i64_lanes)b);
}

// All ones in the 64-bit lanes that are negative.
static HR_ALWAYS_INLINE lanes signs_of(lanes value) {
    return (lanes)((i64_lanes)value >> 63);
}

// The lowest `count` bits, for a count from 1 to 64.
static HR_ALWAYS_INLINE uint64_t low_bits(size_t count) {
    return UINT64_MAX >> (64 - count);
}
