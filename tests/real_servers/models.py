"""One small checkpoint, dressed as each kind of model that these servers treat differently.

It was never trained to infill. With marks it writes nonsense, but the same nonsense for the same prompt.
"""

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESPELLED = {
    "<issue_start>": "<|fim_prefix|>",
    "<issue_comment>": "<|fim_suffix|>",
    "<issue_closed>": "<|fim_middle|>",
    "<reponame>": "<unused>",  # or llama.cpp starts each hole with it
}
_CHAT = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
# Ollama's name for a model: its file and its template. The first puts the suffix where the model can use it.
TEMPLATES = {
    "inserting": ("plain", "{{ if .Suffix }}{{ .Suffix }}\n\n{{ .Prompt }}{{ else }}" + _CHAT + "{{ end }}"),
    "marked": ("marked", _CHAT),
    "plain": ("plain", _CHAT),
}
