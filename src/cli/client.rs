//! The command line as a client of the engine: prints a session's events and passes signals on.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::args::Args;
use super::context::Context;
use super::input::Input;
use super::printer::{Format, Printer};
use super::questions::{self, Question};
use super::screen::{Screen, Tone};
use super::stop::unless_interrupted;
use super::{Signal, Stop, View, slash, spending};
use crate::env::Env;
use crate::files;
use crate::protocol::{
    Details, Message, Object, PermissionMode, Prompt, Result, SessionId, Subtype,
};
use crate::session::{
    self, Answer, Command, ContextUse, Event, Handle, Loaded, Options, Outcome, OutputFormat,
    Services,
};

const MAX_SCHEMA_BYTES: u64 = 1 << 20;

pub(super) struct Client {
    handle: Handle,
    events: UnboundedReceiver<Event>,
    /// What the session was started with, for going on with another.
    pub options: Options,
    pub services: Services,
    questions: UnboundedReceiver<Question>,
    pub signals: UnboundedReceiver<Signal>,
    pub screen: Screen,
    pub input: Input,
    printer: Printer,
    pub loaded: Option<Loaded>,
    context: Option<ContextUse>,
    /// What `/plan` or `/permissions` last asked for, which also holds after `/resume`.
    chosen_mode: Option<Option<PermissionMode>>,
    /// The shell command that the user typed, which needs no second yes.
    own_command: Option<Object>,
    has_error: bool,
    /// A running call's latest line is on the screen.
    shows_progress: bool,
    answer: Option<Result<Answer>>,
    /// A prompt is being answered, so a typed line steers it.
    is_answering: bool,
}

impl Client {
    /// Returns once the agent has loaded and its start hooks have passed.
    pub async fn open(args: &Args, context: Context<'_>) -> Result<Self, Stop> {
        let Context { screen, services, signals } = context;
        let format = match (args.json, args.verbose) {
            (true, _) => Format::Json,
            (false, true) => Format::Verbose,
            (false, false) => Format::Plain,
        };
        let mut screen = screen.clone();
        screen.is_live &= !args.json;
        let (mut options, env) = (args.options(screen.has_terminal()), &services.env);
        options.output_format =
            args.output_schema.as_deref().map(|path| read_schema(path, env)).transpose()?;
        let mut printer = Printer::new(screen.clone(), format);
        printer.wants_json = options.output_format.is_some();
        let (services, questions) = questions::intercept(services);
        let (handle, events) = start(&options, &services);
        let mut client = Self {
            questions,
            handle,
            events,
            options,
            services,
            context: None,
            chosen_mode: None,
            own_command: None,
            signals,
            screen: screen.clone(),
            input: Input::new(screen.clone()),
            printer,
            loaded: None,
            has_error: false,
            shows_progress: false,
            answer: None,
            is_answering: false,
        };
        if let Err(stop) = client.wait_until_open().await {
            // Whatever goes wrong there is printed, and the signal decides the exit code.
            client.close().await.ok();
            return Err(stop);
        }
        if let Some(loaded) = &client.loaded {
            client.printer.banner(loaded);
            if (client.options.r#continue || client.options.resume.is_some()) && !args.json {
                screen.hint(&format!("Session {}", loaded.session_id));
            }
        }
        Ok(client)
    }

    async fn wait_until_open(&mut self) -> Result<(), Stop> {
        let (screen, label) =
            (self.screen.clone(), "Loading the agent, and fetching what it needs");
        if screen.progress(label, self.wait(Command::Abort)).await? == Outcome::Interrupted {
            return Err(Stop::Signalled(Signal::Interrupt));
        }
        self.printer.shows_thinking = self.loaded.as_ref().is_some_and(|it| it.effort.is_some());
        Ok(())
    }

    /// Ends this session, and goes on with a stored one.
    pub async fn resume(&mut self, id: &SessionId) -> Result<(), Stop> {
        self.end_session().await;
        let options = &mut self.options;
        (options.resume, options.r#continue, options.fork_session) =
            (Some(id.to_string()), false, false);
        (self.handle, self.events) = start(&self.options, &self.services);
        self.wait_until_open().await?;
        self.screen.hint(&format!("Session {id}"));
        self.send(Command::Start).await?;
        if let Some(mode) = self.chosen_mode {
            self.control(Command::SetPermissionMode(mode)).await?;
        }
        self.show_last_exchange();
        Ok(())
    }

    pub fn show_last_exchange(&mut self) {
        if let Some((prompt, answer)) =
            self.loaded.as_ref().and_then(|it| it.last_exchange.as_ref())
        {
            self.printer.earlier_exchange(prompt, answer);
        }
    }

    pub async fn send(&mut self, command: Command) -> Result<Outcome, Stop> {
        self.is_answering = matches!(command, Command::Prompt { .. } | Command::Continue);
        self.handle.send(command);
        let _spinner = self.screen.spinner(match self.is_answering && self.input.is_editing() {
            true => "Working · type to steer, Esc to stop",
            false => "Working",
        });
        let outcome = self.wait(Command::Interrupt).await;
        self.is_answering = false;
        outcome
    }

    /// Sends a command that has an answer. `Stop::Failed` says why it has none.
    pub async fn control(&mut self, command: Command) -> Result<Answer, Stop> {
        if let Command::SetPermissionMode(mode) = command {
            self.chosen_mode = Some(mode);
        }
        if self.send(command).await? == Outcome::Interrupted && !self.screen.ttys.stdin {
            return Err(Stop::Signalled(Signal::Interrupt));
        }
        let answer = self.answer.take().ok_or("Stopped.")??;
        match (&answer, &mut self.loaded) {
            (Answer::Switched { model }, Some(loaded)) => loaded.model.clone_from(model),
            (Answer::Effort { effort }, Some(loaded)) => {
                (loaded.effort, self.printer.shows_thinking) = (*effort, effort.is_some());
            }
            _ => {}
        }
        Ok(answer)
    }

    /// Runs the user's own shell command as a call, and gives its output.
    pub async fn run_command(&mut self, command: &str) -> Result<String, Stop> {
        let args = Object::from_iter([("command".to_owned(), command.into())]);
        self.printer.own_output = Some(String::new());
        self.own_command = Some(args.clone());
        let sent = self.send(Command::Call { name: "cli".into(), args, id: None }).await;
        self.own_command = None;
        let output = self.printer.own_output.take().unwrap_or_default();
        sent.map(|_| output)
    }

    /// What each model has used and cost so far.
    pub fn spending(&self) -> String {
        spending::by_model(&self.handle.costs())
    }

    pub fn show_status(&self) {
        if let Some(loaded) = self.loaded.as_ref().filter(|_| self.input.is_editing()) {
            let total = spending::total(&self.handle.costs());
            let percent =
                |it: ContextUse| (it.tokens.saturating_mul(100) / it.window.max(1)).min(100);
            let context = self.context.map(|it| format!(" · context {}% full", percent(it)));
            let text = format!("{} · {total}{}", loaded.model, context.unwrap_or_default());
            let text = self.screen.paint(Tone::Dim, &text);
            self.screen.show(View::Status { text: &text });
        }
    }

    fn show_message(&mut self, message: &Message) {
        if std::mem::take(&mut self.shows_progress) {
            self.screen.show(View::Preview { text: "" });
        }
        self.printer.message(message);
        match (message, &mut self.loaded) {
            (Message::Delta { .. }, _) => return,
            (Message::System { subtype: Subtype::Error, .. }, _) => self.has_error = true,
            (Message::System { metadata: Some(details), .. }, Some(loaded))
                if let Details::Fallback { to, .. } = &**details =>
            {
                loaded.model.clone_from(to)
            }
            _ => {}
        }
        self.show_status();
    }

    /// A command waits until the session is idle, and so does the end of input.
    fn take_typed(&mut self, line: Option<String>) {
        match line {
            Some(text)
                if self.is_answering
                    && !slash::is_command(text.trim())
                    && !text.starts_with('!') =>
            {
                self.handle.send(Command::Steer(Prompt::text(text.trim())));
                self.screen.hint("  The agent reads this before its next step.");
            }
            line => {
                self.input.queued.push_back(line);
                self.screen.hint("  This waits until the agent is done.");
            }
        }
    }

    /// Answers a prompt. At the turn limit, a person may let it go on.
    pub async fn ask(&mut self, prompt: Prompt, echo: bool) -> Result<Outcome, Stop> {
        let mut outcome = self.send(Command::Prompt { prompt, echo }).await?;
        while outcome == Outcome::TurnLimit && self.screen.can_ask() {
            outcome =
                match unless_interrupted(&mut self.signals, self.screen.confirm("Go on?")).await? {
                    Some(true) => self.send(Command::Continue).await?,
                    Some(false) => break,
                    None => Outcome::Interrupted,
                };
        }
        let unread = self.handle.take_steering();
        if outcome == Outcome::Answered && !unread.is_empty() {
            self.input.queued.push_front(Some(unread.join("\n")));
        } else if !unread.is_empty() {
            self.screen
                .note(Tone::Yellow, "What you typed meanwhile was not sent. Up brings it back.");
        }
        if !self.input.is_editing() {
            self.printer.costs(&self.handle.costs());
        }
        Ok(outcome)
    }

    /// Ends the session, and waits until its children are gone and its last message is printed.
    pub async fn close(mut self) -> Result<(), Stop> {
        self.has_error = false;
        self.input.close();
        self.end_session().await;
        if self.has_error { Err(Stop::Reported) } else { Ok(()) }
    }

    async fn end_session(&mut self) {
        self.handle.send(Command::End { error: None });
        let screen = self.screen.clone();
        let drained = async { while self.wait(Command::Abort).await.is_ok() {} };
        screen.progress("Finishing", drained).await;
    }

    /// Prints events until the session is idle. Ctrl+C sends `on_interrupt`, any other signal
    /// aborts, and a second signal stops the waiting too.
    async fn wait(&mut self, on_interrupt: Command) -> Result<Outcome, Stop> {
        let mut on_interrupt = Some(on_interrupt);
        let mut signalled = None;
        let mut asking = None;
        loop {
            let event = tokio::select! {
                // What led to a question is printed before it, and nothing is printed over it.
                biased;
                () = async { OptionFuture::from(asking.as_mut()).await; }, if asking.is_some() => {
                    asking = None;
                    continue;
                }
                Some(signal) = self.signals.recv() => {
                    let Some(command) = on_interrupt.take() else {
                        self.events.close();
                        return Err(Stop::Signalled(signal));
                    };
                    self.handle.send(if signal == Signal::Interrupt { command } else { Command::Abort });
                    signalled = Some(signal);
                    self.is_answering = false;
                    continue;
                }
                event = self.events.recv(), if asking.is_none() => event,
                line = self.input.typed(), if self.input.is_listening() => {
                    self.take_typed(line.unwrap_or_default());
                    continue;
                }
                Some(question) = self.questions.recv(), if asking.is_none() => {
                    if question.call().is_some_and(|(_, args, _)| Some(args) == self.own_command.as_ref()) {
                        question.answer("y");
                        continue;
                    }
                    self.printer.approved = question.call().and_then(|(.., change)| change.cloned());
                    asking = Some(Box::pin(question.put(self.screen.clone())));
                    continue;
                }
            };
            match (event, signalled) {
                (Some(Event::Message(message)), _) => self.show_message(&message),
                (Some(Event::Loaded(loaded)), _) => self.loaded = Some(*loaded),
                (Some(Event::Progress(text)), _) => self.screen.hint(&text),
                (Some(Event::CallProgress { text, .. }), _) if self.screen.is_live => {
                    self.shows_progress = true;
                    let text = &self.screen.paint(Tone::Dim, &format!("  {text}"));
                    self.screen.show(View::Preview { text });
                }
                (Some(Event::Context(context)), _) => {
                    self.context = Some(context);
                    self.show_status();
                }
                (Some(Event::Answer(answer)), _) => self.answer = Some(Ok(answer)),
                (Some(Event::Refused(error)), _) => self.answer = Some(Err(error.message.into())),
                // Nobody asked for that, so the engine stopped itself, as when its audit log fails.
                (Some(Event::Idle(Outcome::Interrupted)), None) => return Ok(Outcome::Failed),
                (Some(Event::Idle(outcome)), None) => return Ok(outcome),
                (Some(Event::Idle(_)), Some(Signal::Interrupt)) => return Ok(Outcome::Interrupted),
                (Some(Event::Closed) | None, signal) => {
                    self.events.close();
                    return Err(signal.map_or(Stop::Reported, Stop::Signalled));
                }
                (Some(_), _) => {}
            }
        }
    }
}

fn start(options: &Options, services: &Services) -> (Handle, UnboundedReceiver<Event>) {
    let (sender, events) = unbounded_channel();
    // The receiver only goes away when the command is leaving.
    let sink = Arc::new(move |event| drop(sender.send(event)));
    (session::start(options.clone(), services.clone(), sink), events)
}

fn read_schema(path: &Path, env: &Env) -> Result<OutputFormat, Stop> {
    let refuse =
        |cause: String| Stop::Usage(format!("--output-schema {}: {cause}", path.display()));
    let bytes = files::read(&env.resolve(env.cwd(), path), MAX_SCHEMA_BYTES);
    let bytes = bytes.map_err(|error| refuse(error.to_string()))?;
    let text = files::text::decode(&bytes.ok_or_else(|| refuse("no such file".into()))?).text;
    let schema =
        serde_json::from_str(&text).map_err(|it| refuse(format!("it is not JSON: {it}")))?;
    Ok(OutputFormat::JsonSchema { schema })
}
