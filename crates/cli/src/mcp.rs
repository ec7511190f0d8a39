//! `turnminder mcp`: the actions that agents may use, as MCP tools whose schemas come from [`Action`] itself.

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};
use turnminder_core::Core;
use turnminder_rules::{Action, Reply};

use crate::print;

const READING: [&str; 6] = ["peers", "show", "diff", "models", "question_list", "todo_list"];
const ACTING: &str = "dispatch say wait stop take finish keep resume extend end_command retry forget question_answer \
    todo_add todo_close done";
/// Codex takes control back from a call after 30 seconds.
const WAIT: &str = "24s";
const INSTRUCTIONS: &str = "turnminder runs helper agents on Claude Code, Codex or pi, each on one bounded job that writes \
    files. The usual order is dispatch, wait, take, finish. Replies and questions also reach you as messages.";

struct Server {
    core: Core,
    tools: Vec<Tool>,
}

pub fn serve(core: &Core) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        let service = Server { core: core.clone(), tools: tools() }.serve(rmcp::transport::stdio()).await?;
        service.waiting().await.map(drop).context("the MCP server failed")
    });
    // A `wait` that is still under way has nobody left to tell.
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("turnminder", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.tools.iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool called {}", request.name), None));
        }
        let (core, meta) = (self.core.clone(), serde_json::to_value(&context.meta).unwrap_or_default());
        let outcome = tokio::task::spawn_blocking(move || {
            call(&core, &request.name, request.arguments.unwrap_or_default(), &meta)
        })
        .await;
        Ok(match outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(reply) if reply.failure().is_some() => {
                CallToolResult::error(vec![ContentBlock::text(print::text(&reply))])
            }
            Ok(reply @ Reply::Diff(_)) => CallToolResult::success(vec![ContentBlock::text(print::text(&reply))]),
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(print::json(&reply).unwrap_or_default())]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
        .into())
    }
}

fn call(core: &Core, name: &str, mut arguments: Map<String, Value>, meta: &Value) -> Result<Reply> {
    arguments.insert("action".into(), name.into());
    if name == "wait" {
        arguments.insert("timeout".into(), WAIT.into());
    }
    let action =
        serde_json::from_value(arguments.into()).with_context(|| format!("the arguments do not fit `{name}`"))?;
    core.act(action, &core.caller(meta)?)
}

fn tools() -> Vec<Tool> {
    let schema = schemars::schema_for!(Action).to_value();
    let tool = |variant: &Value| {
        let mut input = variant.as_object()?.clone();
        let name = input.get_mut("properties")?.as_object_mut()?.remove("action")?["const"].as_str()?.to_owned();
        input.get_mut("required")?.as_array_mut()?.retain(|field| field != "action");
        let description = input.remove("description")?.as_str()?.replace('\n', " ");
        input.get_mut("properties")?.as_object_mut()?.values_mut().for_each(simplify);
        let reads = READING.contains(&name.as_str());
        let offered = reads || ACTING.split_whitespace().any(|acting| acting == name);
        offered.then(|| Tool::new(name, description, input).with_annotations(ToolAnnotations::new().read_only(reads)))
    };
    schema["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
}

/// An optional field is simply left out, and some providers refuse a list of types or a number's format.
fn simplify(field: &mut Value) {
    let Some(field) = field.as_object_mut() else { return };
    field.remove("format");
    if let Some(kind) = field.get("type").and_then(|kinds| kinds.as_array()?.first().cloned()) {
        field.insert("type".into(), kind);
    }
    field
        .get_mut("enum")
        .and_then(Value::as_array_mut)
        .into_iter()
        .for_each(|values| values.retain(|value| *value != json!(null)));
    field.get_mut("items").into_iter().for_each(simplify);
}
