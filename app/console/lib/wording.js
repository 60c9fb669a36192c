// The API speaks to programmers, of fields and routes. This puts what it says in an operator's words.

const METHODS = {
  lomo: "Colour and texture",
  cvpdl: "Matching patches",
  ffn: "Neural network",
  rskiss: "Colour histograms",
  vit: "Vision transformer",
};

/** The first pattern that fits a message rewrites it. */
const PHRASES = [
  [/^no verdict: nothing was eligible.*/, "there is no verdict"],
  [/^no verdict: /, "there is no verdict: "],
  [/^the bundle was not trained on camera/, "Resight has not learned camera"],
  [/^no sighting is eligible$/, "no sighting passes the filters"],
  [/^there is no sighting with .*/, "those sightings have been changed or deleted meanwhile"],
  [/^there is no (sighting \d+)$/, "$1 is no longer in the gallery"],
  [
    /^the name (.+) has been used for (\S+) tracks.*/,
    "$2 tracks have the name $1. Give dates, or open one and follow its Track link",
  ],
  [/because captured_at is/, "because the time is"],
  [/^until: a watch must/, "a watch must"],
  [/^there is no answer \d+$/, "that answer is gone already"],
  [/^there is no person /, "nobody is named "],
  [/^there is already a person (.+); .*/, "someone else is named $1 already"],
  [
    /^these tracks carry different persons, (.+); .*/,
    "these two are named $1 by now. If they are one person, use Merge on either's page",
  ],
  [
    /^both tracks carry the person (.+); .*/,
    "both are named $1 by now. If they differ, use Split on that person's page",
  ],
  [/^answer \d+ says that these are (\w+ \w+);.*/, "an earlier answer says that these are $1"],
  [
    /^[\d,]+ sightings pass the filters, which.*/,
    "more sightings belong here than were counted; cancel, and look again",
  ],
  [/^there is no sighting in visit.*/, "that visit is gone"],
  [/^(a report holds at most .*); .*/, "$1. Report on one of their visits instead"],
  [/^this needs an API key with the scope.*/, "your key does not allow that"],
  [
    /^the server's log has the cause$/,
    "something went wrong on the server, whose log has the cause",
  ],
  [/^[\d,]+ requests of this kind.*/, "the server is busy; try again in a moment"],
  [/^image \d+ \((.*)\): (?:the image )?(?:is )?/, "“$1” cannot be used: "],
  [/^\w+(\[\d+\])?: control characters.*/, "a name cannot hold tabs or other control characters"],
  [/^\w+(\[\d+\])?: String should have at least.*/, "a name cannot be blank"],
  [/^\w+(\[\d+\])?: \w+ should have at most (\d+) char.*/, "a name can have $2 characters at most"],
  [/^images: \w+ should have at most (\d+).*/, "a search can use $1 pictures at most"],
  [/^\w+(\[\d+\])?: Input should .*/, "the address holds a setting that is not valid"],
  [/^(?:camera|person|track|name|captured_at|since|until)(\[\d+\])?: /, ""],
];

/** A user's own network keeps the name that they gave it. */
export function methodTitle(name) {
  return Object.hasOwn(METHODS, name) ? METHODS[name] : name;
}

/** A message as a sentence. Commands stay between backticks, for `withCode`. */
export function sentence(message) {
  const phrase = PHRASES.find(([pattern]) => pattern.test(message));
  const text = (phrase ? message.replace(...phrase) : message)
    .replace(/(?<=^|\s)'([^']*)'(?=$|[\s,;.])/g, "“$1”")
    .replace(/\bthe probe\b/g, "the picture");
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}
