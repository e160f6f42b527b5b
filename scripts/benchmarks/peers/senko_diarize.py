"""senko on 16-bit WAV files: senko_diarize.py fast|accurate FILE... prints a JSON line for each."""

import json
import sys
import time

import senko

diarizer = senko.Diarizer(device="cpu", warmup=False, quiet=True)
for path in sys.argv[2:]:
    start = time.perf_counter()
    found = diarizer.diarize(path, accurate=sys.argv[1] == "accurate") or {}
    record = {"file": path, "seconds": time.perf_counter() - start}
    for kind in ("raw", "merged"):
        turns = found.get(f"{kind}_segments", [])
        record[kind] = [(turn["start"], turn["end"], turn["speaker"]) for turn in turns]
    print(json.dumps(record, default=float), flush=True)
