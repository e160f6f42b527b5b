// Blocks of 16-bit mono samples as a WAV file.

export function wavFile(blocks, rate, name) {
  const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const [pcm, channels, frameBytes, bits] = [1, 1, 2, 16];
  return new File([
    "RIFF", Uint32Array.of(36 + size), "WAVE",
    "fmt ", Uint32Array.of(16), Uint16Array.of(pcm, channels),
    Uint32Array.of(rate, rate * frameBytes), Uint16Array.of(frameBytes, bits),
    "data", Uint32Array.of(size), ...blocks,
  ], name, { type: "audio/wav" });
}
