//! An agent's journal, read as spans, metrics and log lines.

mod calls;
mod tools;

use std::{collections::HashMap, sync::Arc};

use fleet_protocol::{
    AgentId, AgentSpec, Ending, Event, Halt, Moment, Money, Record, Run, Trace, Usage,
};
use tools::OpenTool;

use crate::{Past, content, is_tracing, log, metrics};

/// What the ledger counts for an agent's calls whose cost was never learnt, by their positions in its journal.
pub type Unconfirmed = HashMap<u64, Money>;

/// Follows one agent's journal. Each run that takes the agent up has a span of its own.
pub struct AgentWatch {
    agent: AgentId,
    provider: &'static str,
    /// Where the next record goes.
    position: u64,
    last: Moment,
    spec: Arc<AgentSpec>,
    model: String,
    stint: Option<Stint>,
    /// The position of the call that has not ended, and the earliest that it can have been sent.
    call: Option<(u64, Moment)>,
    retry_delay_ms: u64,
    tools: Vec<OpenTool>,
    /// Whether the record in hand is counted and logged, and whether its spans are exported.
    is_news: bool,
    is_exported: bool,
}

/// The agent's work for one run.
struct Stint {
    run: Arc<Run>,
    /// What names its span below the run's place, and that span.
    key: String,
    place: Option<Trace>,
    since: Moment,
    cost: Money,
    usage: Usage,
    prompt: Option<String>,
    /// The spans of the calls that started its subagents.
    launches: HashMap<AgentId, Trace>,
}

impl AgentWatch {
    /// A watch at the start of a journal, unless nothing would come of one.
    pub fn new(agent: &AgentId, provider: &'static str) -> Option<Self> {
        (is_tracing() || metrics::is_counting()).then(|| Self {
            agent: agent.clone(),
            provider,
            position: 0,
            last: Moment::default(),
            spec: Arc::default(),
            model: String::new(),
            stint: None,
            call: None,
            retry_delay_ms: 0,
            tools: Vec::new(),
            is_news: false,
            is_exported: false,
        })
    }

    /// Whether the ledger must be asked what a call among these records is counted as.
    pub fn needs_ledger(records: &[Record]) -> bool {
        let is_unknown = |record: &Record| match &record.event {
            Event::Replied { cost, .. } => cost.is_none(),
            Event::CallFailed { error, .. } => error.maybe_billed,
            _ => false,
        };
        is_tracing() && records.iter().any(is_unknown)
    }

    /// Reads records that were written earlier, and exports again the spans that ended at `since` or later.
    pub fn recall(&mut self, records: &[Record], since: Option<Moment>, unconfirmed: &Unconfirmed) {
        for record in records {
            (self.is_news, self.is_exported) =
                (false, since.is_some_and(|since| record.at >= since));
            self.read(record, unconfirmed);
        }
    }

    /// Reads records that have just been written.
    pub fn note(&mut self, records: &[Record], unconfirmed: &Unconfirmed) {
        (self.is_news, self.is_exported) = (true, true);
        records.iter().for_each(|record| self.read(record, unconfirmed));
    }

    /// Closes whatever is open, for an agent that will not go on.
    pub fn abandon(mut self, unconfirmed: &Unconfirmed) {
        (self.is_news, self.is_exported) = (false, true);
        self.close(self.last, None, unconfirmed);
    }

    /// The agent's span.
    pub fn place(&self) -> Option<Trace> {
        self.stint.as_ref()?.place
    }

    /// What a subagent's span hangs under.
    pub fn place_for(&self, subagent: &AgentId) -> Option<Trace> {
        self.stint.as_ref()?.launches.get(subagent).copied().or(self.place())
    }

    /// The agent's span, if those below it are to be exported now.
    fn exporting(&self) -> Option<Trace> {
        self.place().filter(|_| self.is_exported && is_tracing())
    }

    fn read(&mut self, Record { at, event }: &Record, unconfirmed: &Unconfirmed) {
        match event {
            Event::Started { spec, run } => {
                self.adopt(spec);
                self.open(run, *at);
            }
            Event::Resumed(run) => {
                self.close(self.last, None, unconfirmed);
                self.open(run, *at);
            }
            Event::Reconfigured(spec) => self.adopt(spec),
            Event::ModelChanged { model, .. } => self.model.clone_from(&model.id),
            Event::Prompted(prompt) if content::is_wanted() => {
                if let Some(stint) = &mut self.stint {
                    stint.prompt = Some(content::messages("user", &prompt.content, None));
                }
            }
            Event::CallPlanned => {
                self.call =
                    Some((self.position, at.after(std::mem::take(&mut self.retry_delay_ms))));
            }
            Event::Replied { reply, cost, duration_ms, sequel } => {
                self.replied(*at, reply, *cost, *duration_ms, unconfirmed);
                if sequel.keeps_reply() {
                    self.ask_for_tools(*at, reply);
                }
            }
            Event::CallFailed { error, recourse } => self.failed(*at, error, recourse, unconfirmed),
            Event::ToolStarted(call) => self.start_tool(*at, call),
            Event::ToolFinished { call, output, .. } => self.finish_tool(*at, call, output),
            Event::SubagentStarted(subagent) => {
                if let Some((call, stint)) =
                    self.place_of_tool(&subagent.call).zip(self.stint.as_mut())
                {
                    stint.launches.insert(subagent.agent.clone(), call);
                }
            }
            Event::Finished(outcome) => self.close(*at, Some(&outcome.ending), unconfirmed),
            _ => {}
        }
        self.position += 1;
        // A new run writes this before it says who it is, and the last one's span must not stretch to it.
        if !matches!(event, Event::Reconfigured(_)) {
            self.last = *at;
        }
    }

    fn adopt(&mut self, spec: &Arc<AgentSpec>) {
        (self.spec, self.model) = (spec.clone(), spec.model.id.clone());
    }

    fn open(&mut self, run: &Arc<Run>, since: Moment) {
        let key = format!("{}/{}", run.id, self.agent);
        let (place, run) = (run.trace.map(|parent| parent.child(&key)), run.clone());
        let (cost, usage, prompt, launches) = Default::default();
        self.stint = Some(Stint { run, key, place, since, cost, usage, prompt, launches });
        self.tools.iter_mut().for_each(|tool| tool.reopen(since));
    }

    /// Ends the agent's span, and those that are open below it. Without an ending, its process died.
    fn close(&mut self, at: Moment, ending: Option<&Ending>, unconfirmed: &Unconfirmed) {
        self.abandon_call(at, unconfirmed);
        self.abandon_tools(at);
        if let Some(ending) = ending.filter(|_| self.is_news) {
            metrics::agent_ended(ending.kind());
            if !matches!(ending, Ending::Completed | Ending::Halted(Halt::ByHook(_))) {
                log::warn(self.place(), format_args!("agent {} ended: {ending}", self.agent));
            }
        }
        let is_exported = self.exporting().is_some();
        let Some(stint) = self.stint.take().filter(|_| is_exported) else { return };
        let Some(parent) = stint.run.trace else { return };
        let name = self.name();
        let span = Past::new(parent, &stint.key, format!("invoke_agent {name}"), stint.since, at);
        let span = with_usage(self.with_model(span, "invoke_agent"), &stint.usage)
            .with("gen_ai.conversation.id", stint.run.root.to_string())
            .with("gen_ai.agent.name", name.to_owned())
            .with("gen_ai.agent.id", self.agent.to_string())
            .with_some("gen_ai.input.messages", stint.prompt)
            .costing(stint.cost);
        match ending {
            Some(ending) => span.ending(ending).export(),
            None => abandoned(span).export(),
        }
    }

    fn with_model(&self, span: Past, operation: &'static str) -> Past {
        span.with("gen_ai.operation.name", operation)
            .with("gen_ai.provider.name", self.provider)
            .with("gen_ai.request.model", self.model.clone())
    }

    fn name(&self) -> &str {
        self.spec.kind.as_deref().unwrap_or("main")
    }

    fn conversation(&self) -> Option<String> {
        self.stint.as_ref().map(|stint| stint.run.root.to_string())
    }
}

fn abandoned(span: Past) -> Past {
    span.failed("abandoned", "Its process stopped before it ended")
}

/// Unlike the API, the conventions count cached tokens as input too.
fn with_usage(span: Past, usage: &Usage) -> Past {
    span.with_count("gen_ai.usage.input_tokens", usage.whole_input())
        .with_count("gen_ai.usage.output_tokens", usage.output)
        .with_count("gen_ai.usage.cache_read.input_tokens", usage.cache_read)
        .with_count("gen_ai.usage.cache_write.input_tokens", usage.cache_write())
}
