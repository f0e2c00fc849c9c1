"""A context of each type, with the keys that Victor 0.17 sends."""

REQUEST = "Fix the failing test in tests/test_parser.py"
NEXT_STEP = "The import is wrong. Now let me open the parser and fix it:"

CONTEXTS = {
    "task_type_classification": {"message_excerpt": REQUEST},
    "tool_selection": {"message_excerpt": REQUEST, "stage": "reading", "available_tools": "read, edit, shell, web"},
    "task_completion": {"response_tail": NEXT_STEP, "deliverable_count": 0, "signal_count": 0},
    "loop_detection": {"content_excerpt": "I should check the parser first.", "recent_blocks": "3"},
    "error_classification": {"error_message": "bash: ./deploy.sh: Permission denied"},
    "stage_detection": {
        "message_excerpt": "",
        "current_stage": "reading",
        "last_tools": "read,write",
        "detected_stage_heuristic": "execution",
        "files_observed": 1,
        "files_modified": 1,
        "tool_call_count": 2,
    },
    "continuation_action": {"response_excerpt": NEXT_STEP, "continuation_prompts": "3", "task_type": "action"},
    "prompt_focus": {
        "message_excerpt": REQUEST,
        "task_type": "action",
        "available_sections": "grounding, completion, tool_guidance, file_pagination, concise_mode, parallel_read",
    },
    "intent_classification": {"text_tail": NEXT_STEP, "has_tool_calls": "false"},
    "tool_necessity": {"message_excerpt": REQUEST},
    "question_classification": {"question_text": "The first file is done. Shall I continue with the next one?"},
}
