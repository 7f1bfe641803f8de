"""Every setting, declared once: a field gives its key, default, bounds and help."""

from collections.abc import Mapping
from typing import Literal

from attrs import frozen

from wisp.config.context_settings import AssessmentSettings, ContextSettings, FactSettings
from wisp.config.custom_tools import CustomTool
from wisp.config.keys import keys_of, setting
from wisp.config.mcp_settings import McpServer
from wisp.config.models import (
    EngineSettings,
    LlamaCppSettings,
    LmStudioSettings,
    MlxSettings,
    ModelListSettings,
    OllamaSettings,
    OpenAiSettings,
)

DAY = 86_400

Threshold = Literal["safe", "moderate", "dangerous", "never"]
ClassifierKind = Literal["rules", "system-model", "coreml"]


@frozen
class SandboxSettings:
    enabled: bool = setting(True, "Confine the commands that wisp runs.", by_hand=True)
    allow_network: bool = setting(True, "Let confined commands use the network.", by_hand=True)
    network_when_safe: bool = setting(
        False, "Also those that ran unasked. True if the file sets allowNetwork to true.", by_hand=True
    )
    writable_paths: tuple[str, ...] = setting(
        ("~/.cargo/registry", "~/.cargo/git"), "More folders to write in.", by_hand=True
    )
    readable_paths: tuple[str, ...] = setting((), "Stores of credentials that are not hidden.", by_hand=True)
    allow_outside_sandbox: bool = setting(True, "Let a command ask to run unconfined, once.")


@frozen
class CommandPolicySettings:
    deny: tuple[str, ...] | None = setting(None, "Patterns to refuse, in place of the built-in ones.", by_hand=True)
    allow: tuple[str, ...] = setting((), "If any are given, a command must match one.", by_hand=True)
    sandbox: SandboxSettings = SandboxSettings()


@frozen
class ApprovalSettings:
    threshold: Threshold = setting("moderate", "Ask at this risk and above.", weakens=("dangerous", "never"))
    classifier: ClassifierKind = setting("coreml", "The second opinion beside the rules.", weakens=("rules",))
    coreml_model: str | None = setting(None, "risk@VERSION, or on macOS a Core ML model's name or path.")
    coreml_minimum_confidence: float = setting(0.6, "Below this, the classifier says moderate.", (0, 1))
    timeout_seconds: int = setting(600, "How long a request waits; 0 is forever.", (0, DAY))
    persist_days: int = setting(30, "How long project and always approvals last.", (1, 365))
    elicitation: bool = setting(True, "Ask in an MCP client's own dialog, if it has one.")
    out_of_band: bool = setting(True, "Let an MCP server's requests be answered from a terminal or a chat.")
    banner_delay_seconds: int = setting(10, "How long a client's dialog waits before a banner.", (0, 3600), strict=True)


@frozen
class AuditSettings:
    enabled: bool = setting(True, "Write the audit log and keep whole outputs.", weakens=(False,))
    max_file_bytes: int = setting(10_485_760, "Rotate the log at this size.", (1, 2**40), by_hand=True)
    keep_files: int = setting(5, "Rotated logs to keep.", (0, 1000), by_hand=True)


@frozen
class JournalSettings:
    enabled: bool | None = setting(None, "Keep each thread on disk, to be resumed. Unset, it follows audit.enabled.")
    days: int = setting(30, "Days to keep a journal that is not used; 0 keeps them.", (0, 3650), strict=True)
    max_bytes: int = setting(256 << 20, "The size of all journals; the oldest go first.", (4096, 2**40), strict=True)


@frozen
class ToolSettings:
    disabled: tuple[str, ...] = setting((), "Built-in tools that the model never gets.")
    ask: bool = setting(False, "Give the model the ask tool.")
    models: bool = setting(False, "Give the model the models tool.")
    custom: tuple[CustomTool, ...] = setting((), "Your own tools, each a command line.", by_hand=True)


@frozen
class InquirySettings:
    timeout_seconds: int = setting(0, "How long a question waits, from 10; 0 is forever.", (0, DAY), strict=True)
    elicitation: bool = setting(False, "Put the model's questions in an MCP client's own form too.")


@frozen
class McpSettings:
    redact_results: bool = setting(True, "Mask credentials in all that an MCP client is sent.", weakens=(False,))
    handle_after_seconds: int = setting(0, "Answer a slower call with a handle on its result; 0 never does.", (0, DAY))


@frozen
class NotificationSettings:
    enabled: bool = setting(True, "Show notifications.")
    via_terminal_app: bool = setting(True, "On macOS, post as the terminal app that started wisp.")
    per_minute: int = setting(5, "The most notifications that one process posts in a minute.", (1, 60))


@frozen
class VerificationSettings:
    mode: Literal["off", "readers", "model"] = setting("readers", "How a reply's claims are checked against its calls.")


@frozen
class TaskModels:
    secrets: str = setting("system", "The model for a thorough scan or redaction.")


@frozen
class RoutingSettings:
    ladder: tuple[str, ...] = setting((), "Models for drafts, weakest first; the diff's size picks one.")
    tasks: TaskModels = TaskModels()


@frozen
class WatchSettings:
    settle: float = setting(1.0, "Seconds of quiet after a change before wisp watch runs again.", (0, 60))


@frozen
class JobSettings:
    plan: Literal["small", "always", "never"] = setting("small", "Which models are led by a plan of jobs.")
    larger_model: str | None = setting(None, "A model that takes over a task which ended unsure or not done.")


@frozen
class FixSettings:
    tries: int = setting(48, "How many of the model's changes to try on a failing check; 0 only runs it.", (0, 100))
    small_edits: int = setting(40, "How many one-word edits to try when a small model's first tries fail.", (0, 1000))
    seconds: int | None = setting(
        None,
        "When a fix gives up; 0 is never. Unset, it is 80 for a small model and 600 for a large one, or the time of 12 "
        "runs of the check if that is longer.",
        (0, DAY),
    )


@frozen
class Settings:
    """The whole of `config.json`."""

    model: str = setting("system", "The model to use when none is named.")
    system_prompt_extension: str | None = setting(None, "Your own standing instructions to the model.")
    command_timeout_seconds: int = setting(120, "A command's time limit; 0 is none.", (0, DAY))
    command_max_timeout_seconds: int = setting(1800, "The longest limit a call may ask for.", (1, DAY), strict=True)
    command_max_output_bytes: int | None = setting(None, "Output shown to the model, per command.", (256, 1_048_576))
    shown_output_lines: int = setting(20, "Lines of a tool's output that chat shows before it folds.", (0, 10_000))
    command_policy: CommandPolicySettings = CommandPolicySettings()
    approval: ApprovalSettings = ApprovalSettings()
    audit: AuditSettings = AuditSettings()
    journal: JournalSettings = JournalSettings()
    tools: ToolSettings = ToolSettings()
    jobs: JobSettings = JobSettings()
    fix: FixSettings = FixSettings()
    inquiry: InquirySettings = InquirySettings()
    max_threads: int = setting(32, "The threads that an MCP server keeps open.", (1, 100_000), by_hand=True)
    inline_output_bytes: int = setting(1024, "The largest output in a result of respond.", (0, 2**30), by_hand=True)
    mcp: McpSettings = McpSettings()
    mcp_servers: Mapping[str, McpServer] | None = setting(
        None, "Other MCP servers, and their tools to offer.", secret=True
    )
    notifications: NotificationSettings = NotificationSettings()
    context: ContextSettings = ContextSettings()
    facts: FactSettings = FactSettings()
    assessment: AssessmentSettings = AssessmentSettings()
    verification: VerificationSettings = VerificationSettings()
    routing: RoutingSettings = RoutingSettings()
    watch: WatchSettings = WatchSettings()
    models: ModelListSettings = ModelListSettings()
    engine: EngineSettings = EngineSettings()
    ollama: OllamaSettings = OllamaSettings()
    llamacpp: LlamaCppSettings = LlamaCppSettings()
    lmstudio: LmStudioSettings = LmStudioSettings()
    openai: OpenAiSettings = OpenAiSettings()
    mlx: MlxSettings = MlxSettings()

    @property
    def keeps_journals(self) -> bool:
        if self.journal.enabled is None:
            return self.audit.enabled
        return self.journal.enabled


KEYS = tuple(keys_of(Settings))
