// The parts of the API's answers that the pages read. /openapi.json describes each field.

interface Visitor { name: string; role: "viewer" | "member" | "admin"; team: string; now_ms: number }

interface Listed {
  id: string; status: string; reason: string | null; team: string; repository: string | null; worker: string | null;
  cost_usd: number; created_ms: number; updated_ms: number; trace_url?: string | null;
}

interface Run extends Listed {
  title: string; submitter: string; joined: boolean; resumable: boolean; waiting_messages: number;
  result?: { result?: string; errors?: string[] } | null;
}

interface Review extends Listed {
  pull: { url: string; number: number; title: string; author: string; head: string; base_branch: string };
  trigger: string; requester: string | null; shadow: boolean;
  findings: { posted: number; open: number; fixed: number; dismissed: number };
  report?: ReviewReport | null;
}

interface ReviewReport {
  budget_usd: number; model: string; findings: Finding[]; dropped: Dropped[]; summary: { findings: Finding[]; notes: string[] };
  files: { path: string; previous_path?: string; status: string; reason: string | null }[];
}

interface Claim { path: string; line: number; title: string; body: string; reviewers: string[] }
interface Dropped extends Claim { reason: string }
interface Finding extends Claim {
  side: "new" | "old"; start_line: number; end_line: number; severity: string; verified: boolean; verification: string;
  excerpt: { line: number; text: string }[]; suggestion?: string;
}

interface Approval { id: string; run: string; agent: string | null; tool_name: string; input: unknown; reason: string }

interface Trend {
  scope: string; period: "day" | "month" | "forever"; limit_usd: number | null; spent_usd: number; held_usd: number;
  ends_ms: number | null; points: [number, number][];
}

interface Budget {
  paused: boolean; waiting_calls: number;
  scopes: { scope: string; period: string; spent_usd: number; unconfirmed_usd: number }[];
}

interface FleetWorker { id: string; name: string; slots: number; working: number; agents: number; draining: boolean }
interface Queue { runs: number; reviews: number }

interface Times { at_ms: number; waited_ms: number; ended_ms: number | null }
interface Call extends Times { step: number; kind: string; name: string | null; cost_usd: number | null; failed: boolean }

interface Agent {
  id: string; parent: string | null; name: string | null; kind: string | null; model: string; status: string;
  reason: string | null; started_ms: number; updated_ms: number; cost_usd: number; calls: Call[];
}

interface ModelStep extends Times {
  type: "model"; model: string | null; cost_usd: number | null; input_tokens: number; cached_tokens: number;
  output_tokens: number; thinking: string; text: string; error: string | null;
}

interface ToolStep extends Times {
  type: "tool"; tool: string; input: unknown; rewritten_input: unknown; decision: string | null; decided_by: string | null;
  reason: string | null; result: string | null; is_waiting: boolean; output: string; subagent: string | null;
}

interface TextStep extends Times { type: "prompt" | "note" | "end"; text: string; status?: string }
type Step = ModelStep | ToolStep | TextStep;

// What the pages are made of.

interface Tag { name: string; props: Record<string, any>; children: (Tag | string)[] }
type Content = Tag | string | number | false | null | undefined | Content[];

interface Route { section: string; id: string; query: Record<string, string> }

/** What every page is given. */
interface Scene { route: Route; visitor: Visitor; approvals: Approval[] }

interface Page<Data> {
  /** `before` is the last answer for the same run, review or list. */
  load(route: Route, before?: Data): Promise<Data>;
  view(data: Data, scene: Scene): Content;
  title(data: Data): string;
  /** Whether it will change no more unless someone acts. */
  isSettled?(data: Data): boolean;
}
