//! The job file's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use super::VERSION;
use crate::Action;
use crate::options::{self, Content, Spec};

/// The keys at the top of a job file.
pub(super) fn top_keys() -> Value {
    let one_or_more = |item: Value| json!([item, { "type": "array", "items": item, "minItems": 1 }]);
    let endpoint = json!({ "$ref": "#/definitions/endpoint" });
    let text = |description: &str| json!({ "type": "string", "description": description });
    json!({
        "version": { "enum": [VERSION, VERSION.to_string()] },
        "name": { "type": ["string", "number"], "description": "By default, the file's name without its extension" },
        "action": { "enum": Action::ALL },
        "apply": { "type": "boolean", "description": "A repair or a refresh writes to the target only with this" },
        "source": {
            "anyOf": [
                endpoint,
                { "type": "array", "items": endpoint, "minItems": 1, "maxItems": 1 },
                { "type": "array", "items": { "$ref": "#/definitions/source" }, "minItems": 2 },
            ],
            "description": "The target holds the rows of several sources together",
        },
        "target": { "anyOf": one_or_more(endpoint.clone()), "description": "Several targets need a name each" },
        "tables": {
            "anyOf": one_or_more(json!({ "type": "string" })),
            "description": "Names, globs, source=target pairs and @FILE. With neither this nor a [[table]], every table",
        },
        "variables": {
            "type": "object",
            "additionalProperties": { "type": ["string", "number"] },
            "description": "Values for ${name} in the job's SQL",
        },
        "defaults": { "$ref": "#/definitions/defaults" },
        "table": { "anyOf": one_or_more(json!({ "$ref": "#/definitions/table" })) },
        "schedule": text("When `rowproof serve` runs the job"),
        "webhook": text("What `rowproof serve` tells when the verdict changes"),
    })
}

/// The keys of a source's or a target's section.
pub(super) fn endpoint_keys() -> Value {
    let text = |description: &str| json!({ "type": ["string", "number"], "description": description });
    json!({
        "name": text("Tells the job's targets apart"),
        "address": text("As on the command line. ${NAME} is that environment variable"),
        "via": text("A command that starts `rowproof agent` on the host where the address is opened"),
        "password": text("Usually ${NAME}, which is that environment variable"),
        "password_command": text("A command that prints the password, for each new connection"),
    })
}

/// The keys of the section of one of several sources.
pub(super) fn source_keys() -> Value {
    let text = |description: &str| json!({ "type": ["string", "number"], "description": description });
    let mut keys = endpoint_keys();
    keys["name"] = text("What reports call this source");
    keys["schema"] = text("The only schema that is read, in place of the default one");
    keys["table"] = text("For a single file: the table that its rows belong to");
    keys["where"] = text("A condition on the rows of all its tables, in its own SQL");
    keys["expression"] = json!({
        "type": "object",
        "additionalProperties": { "type": ["string", "number"] },
        "description": "Columns that all its tables get, or have replaced, each with its SQL",
    });
    keys["exclude_table"] = json!({
        "type": ["string", "array"],
        "items": { "type": "string" },
        "description": "Names and globs of the tables to which it contributes nothing",
    });
    keys
}

pub fn schema() -> Value {
    let section = |keys: Value, required: &[&str]| json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false });
    let keys = |is_allowed: fn(&Spec) -> bool| -> Map<_, _> {
        options::ALL
            .iter()
            .filter(|spec| is_allowed(spec))
            .map(|spec| (spec.key().into(), option(spec)))
            .collect()
    };
    let mut table = keys(Spec::is_for_tables);
    table
        .insert("name".into(), json!({ "type": "string", "description": "A name, a glob or source=target" }));
    let mut schema = section(top_keys(), &["source", "target"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("A rowproof job");
    schema["definitions"] = json!({
        "endpoint": { "anyOf": [{ "type": "string" }, section(endpoint_keys(), &["address"])] },
        "source": section(source_keys(), &["name", "address"]),
        "defaults": section(keys(|_| true).into(), &[]),
        "table": section(table.into(), &["name"]),
    });
    schema
}

fn option(spec: &Spec) -> Value {
    let words = (spec.form.words)();
    let one = match spec.form.content {
        Content::Nothing => json!({ "type": "boolean" }),
        _ if spec.form.stands_alone => json!({ "type": ["boolean", "string"] }),
        _ if !words.is_empty() && !spec.form.is_list => json!({ "enum": words }),
        Content::Number => json!({ "type": ["number", "string"] }),
        _ => json!({ "type": "string" }),
    };
    let mut shapes = vec![one.clone(), json!({ "type": "array", "items": one, "minItems": 1 })];
    shapes.extend(spec.takes_pairs().then(|| json!({ "type": "object", "minProperties": 1 })));
    let mut schema = if spec.repeats { json!({ "anyOf": shapes }) } else { one };
    schema["description"] = json!(spec.help());
    schema
}
