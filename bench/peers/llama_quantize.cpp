// Rounds a GGUF file as llama-quantize does by default, without the minutes that its build takes.
// llama_quantize INPUT OUTPUT TYPE
#include <llama.h>

#include <map>
#include <string>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::map<std::string, llama_ftype> types{{"F32", LLAMA_FTYPE_ALL_F32},
                                                 {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
                                                 {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},
                                                 {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M}};
  llama_backend_init();
  llama_model_quantize_params params = llama_model_quantize_default_params();
  params.ftype = types.at(argv[3]);
  return llama_model_quantize(argv[1], argv[2], &params);
}
