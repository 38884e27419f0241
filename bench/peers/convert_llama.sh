#!/usr/bin/env bash
# Converts a checkpoint for llama.cpp: convert_llama.sh FOLDER CHECKPOINT LLAMA_CPP PYTHON...
set -euo pipefail
"${@:4}" "$3/source/convert_hf_to_gguf.py" "$2" --outtype f32 --outfile "$1/F32.gguf"
for type in Q8_0 Q4_0; do
  "$3/build/bin/llama-quantize" "$1/F32.gguf" "$1/$type.gguf" "$type"
done
