# The shipped retriever: victor-edge retriever. model/RETRIEVER.md says where the files under ../shared come from.
base: sentence-transformers/all-MiniLM-L6-v2
train:
  - {catalog: ../shared/tools/seal-tools.catalog.json, requests: ../shared/tools/seal-tools.jsonl}
most_requests: 750
validation:
  - {catalog: ../shared/tools/seal-tools.catalog.json, requests: data/tools/seal-tools.jsonl}
  - {catalog: ../shared/tools/github-mcp.catalog.json, requests: data/tools/github-mcp.jsonl}
  - {catalog: ../shared/tools/copilot-chat.catalog.json, requests: data/tools/copilot-chat.jsonl}
usage:
  logs: [../shared/transcripts/train.jsonl.xz]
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
