// Copies a rectangle of bytes, or zeroes it. Each thread makes one word of one row of the destination.

struct Rectangle {
    to_offset: u32,
    to_pitch: u32,
    from_offset: u32,
    // 0 stands for a source of zeros.
    from_pitch: u32,
    row_bytes: u32,
    rows: u32,
    // The most words that a row touches.
    row_words: u32,
}

@group(0) @binding(0) var<storage, read_write> destination: array<atomic<u32>>;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<uniform> rectangle: Rectangle;

const THREADS = 128u;

// The `count` bytes from `address` on, in the low end of a word whose other bytes are anything.
fn bytes_at(address: u32, count: u32) -> u32 {
    let skipped = address % 4u;
    var bytes = source[address / 4u] >> (8u * skipped);
    if skipped + count > 4u {
        bytes |= source[address / 4u + 1u] << (32u - 8u * skipped);
    }
    return bytes;
}

@compute @workgroup_size(THREADS)
fn copy(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let thread = id.y * groups.x * THREADS + id.x;
    let row = thread / rectangle.row_words;
    let row_start = rectangle.to_offset + row * rectangle.to_pitch;
    let word = row_start / 4u + thread % rectangle.row_words;
    let start = max(4u * word, row_start);
    let end = min(4u * word + 4u, row_start + rectangle.row_bytes);
    if row >= rectangle.rows || start >= end {
        return;
    }
    let count = end - start;
    var bytes = 0u;
    if rectangle.from_pitch != 0u {
        bytes = bytes_at(rectangle.from_offset + row * rectangle.from_pitch + start - row_start, count);
    }
    if count == 4u {
        atomicStore(&destination[word], bytes);
    } else {
        // The rest of the word may belong to another row, and so to another thread.
        let shift = 8u * (start % 4u);
        let mask = ((1u << (8u * count)) - 1u) << shift;
        atomicAnd(&destination[word], ~mask);
        atomicOr(&destination[word], (bytes << shift) & mask);
    }
}
