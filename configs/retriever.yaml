# The shipped retriever: make retriever. Its card is pipeline/victor_edge/model/RETRIEVER.md.
base: sentence-transformers/all-MiniLM-L6-v2
quantization: Q4_0
train:
  - {catalog: data/tools/everyday.catalog.jsonl, requests: data/tools/everyday.train.jsonl}
  - {catalog: data/tools/apps.catalog.jsonl, requests: data/tools/apps.train.jsonl}
  - {catalog: data/tools/servers.catalog.jsonl, requests: data/tools/servers.train.jsonl}
most_requests: 5000
tune: {epochs: 3, learning_rate: 1.5e-4}
steps: 0  # A tuned encoder needs no adapter.
validation:
  - {catalog: data/tools/everyday.catalog.jsonl, requests: data/tools/everyday.validation.jsonl}
  - {catalog: data/tools/servers.catalog.jsonl, requests: data/tools/servers.validation.jsonl}
most_tools: 300
usage:
  # The past runs are taken over. To count them anew, list the transcripts that the card names under `logs`.
  base: shipped
  toolsets:
    airline: [tau-airline]
    retail: [tau-retail]
    coding: ["*"]
  # Coding agents' tools, under the names of Victor's.
  aliases:
    shell: [bash, powershell, execute, exec, exec_command, execute_bash, execute_command, shell_command,
            run_shell_command, run_command, run_in_terminal, run_terminal_cmd, write_stdin, run_tests]
    read: [read_file, readfile, view, open, goto, scroll_up, scroll_down, read_range, extract_method_code,
           extract_test_code, copilot_readFile]
    edit: [edit_file, multiedit, apply_patch, applypatch, replace, strreplace, str_replace, str_replace_editor,
           str_replace_based_edit_tool, replace_in_file, write_fix, write_patch, copilot_applyPatch,
           copilot_replaceString]
    write: [write_file, write_to_file, create, create_file, copilot_createFile]
    code: [grep, rg, grep_search, codesearch, codebase_search, semanticsearch, search_file, search_files, search_dir,
           search_code_base, search_class, "search_method*", "search_code*", get_classes_and_methods,
           extract_similar_functions_calls, copilot_findTextInFiles]
    find: [glob, find_file, find_files, file_search, copilot_findFiles]
    ls: [list_dir, list_directory, list_files, copilot_listDirectory]
    web: [webfetch, web_fetch, websearch, web_search, google_search, google_web_search, copilot_fetchWebPage]
    lsp: [readlints, "lsp_*", go_diagnostics]
    notebook_edit: [notebookedit, editnotebook]
    mcp: ["mcp__*", callmcptool]
