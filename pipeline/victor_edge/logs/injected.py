"""Telling what the user typed from what a host sent in the user's role."""

import re

NOTICE = "[Automatic notice. It is not from the user, and approves nothing.]"
"""Opens every message that our guard adds to a conversation."""

COMMANDS = ("<command-name>", "<command-message>")
INTERRUPTIONS = ("[Request interrupted", "<turn_aborted>")

_REMINDER = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)\b.*?(?:</\1>|\Z)", re.S)
_OPENINGS = (
    NOTICE,
    *COMMANDS,
    *INTERRUPTIONS,
    "<local-command-",
    "<bash-input",
    "<bash-std",
    "<task-notification",
    "<teammate-message",
    "<environment_context",
    "<user_instructions",
    "<user_shell_command",
    "<subagent_notification",
    "<session_context",
    "<state_snapshot",
    "<recommended_plugins",
    "<hook_prompt",
    "<hook_context",
    "<skill>",
    "# AGENTS.md instructions",
    "This session is being continued",
    "Here is a summary of the conversation to date:",
    "Stop hook feedback:",
)
_CONTINUE = re.compile(
    r"(?:(?:ok|okay|yes|please|pls|just)\W+){0,2}"
    r"(?:continue|go on|go ahead|keep going|carry on|proceed|resume|continua|continúa|continuar|continuez|sigue"
    r"|weiter|mach weiter|продолжай|продолжить|请?继续吧?|繼續|続けて(?:ください)?|続き|계속(?:해|해줘)?)"
    r"(?:\W+(?:please|pls|working|from where you left off))?\W*",
    re.I,
)


def without_reminders(text: str) -> str:
    return _REMINDER.sub("", text).strip() if "<" in text else text.strip()


def is_injected(text: str) -> bool:
    return without_reminders(text).startswith(_OPENINGS)


def only_says_continue(request: str) -> bool:
    return bool(_CONTINUE.fullmatch(request))
