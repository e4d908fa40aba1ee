package format

import (
	"encoding/json"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// blockValue is what stands for a block in the output.
func (p *Printer) blockValue(b block) (json.RawMessage, error) {
	if b.isText() {
		if value, ok := rawjson.Embedded(b.text); ok {
			return value, nil
		}
		return b.text, nil
	}
	file, err := p.save(b)
	if file == nil {
		return b.raw, err
	}
	return rawjson.Marshal(file)
}

func (p *Printer) eachValue(blocks []block, use func(json.RawMessage)) error {
	for _, b := range blocks {
		value, err := p.blockValue(b)
		if err != nil {
			return err
		}
		use(value)
	}
	return nil
}

// blockArray prints the blocks' values as one array.
func (p *Printer) blockArray(blocks []block) error {
	values := make([]json.RawMessage, 0, len(blocks))
	if err := p.eachValue(blocks, func(v json.RawMessage) { values = append(values, v) }); err != nil {
		return err
	}
	if o := p.opts; o.Pick == "" && !o.Terminal && (o.Form == Auto || o.Form == Blocks || o.Form == JSON) {
		p.out.arrayLine(values) // saves the copy that joining them is
	} else {
		p.value(rawjson.Array(values))
	}
	return nil
}

// blockLines prints each block's text, or else its path or URI.
func (p *Printer) blockLines(blocks []block) error {
	for _, b := range blocks {
		file, err := p.save(b)
		switch {
		case err != nil:
			return err
		case file != nil:
			p.out.textLine([]byte(file.Path))
		case b.isText():
			p.out.textLine(rawjson.Unquote(b.text))
		case b.uri != nil:
			p.out.textLine(rawjson.Unquote(b.uri))
		default:
			p.out.line(b.raw)
		}
	}
	return nil
}

// blockBytes prints what the blocks hold, and nothing else.
func (p *Printer) blockBytes(r result) error {
	if len(r.blocks) == 0 && r.structured != nil {
		p.note("the result has no blocks, only structured content; leave out --output bytes to see it")
	}
	for i, b := range r.blocks {
		switch {
		case b.base64 != nil:
			data, err := decodeBase64(b.base64)
			if err != nil {
				return api.Errorf(api.UnknownOutcome, "block %d of the result is not valid base64", i+1).
					WithHint("--output full shows what the server sends")
			}
			p.out.text(data)
		case b.text != nil:
			p.out.text(rawjson.Unquote(b.text))
		default:
			p.note("block %d holds neither text nor bytes, and is left out; --output blocks shows it", i+1)
		}
	}
	return nil
}

// saveAside saves the media that comes with structured content, and says where.
func (p *Printer) saveAside(blocks []block) error {
	for _, b := range blocks {
		file, err := p.save(b)
		if err != nil {
			return err
		}
		if file != nil {
			p.note("saved the result's %s as %s", file.Type, file.Path)
		}
	}
	return nil
}

// savedFile is the value of a block of media.
type savedFile struct {
	Type     string          `json:"type"`
	MIMEType json.RawMessage `json:"mimeType"`
	Path     string          `json:"path"`
	Bytes    int             `json:"bytes"`
	URI      json.RawMessage `json:"uri,omitempty"`
}

// save writes a block's media to a file. It returns nil if the block has none.
func (p *Printer) save(b block) (*savedFile, error) {
	if b.base64 == nil {
		return nil, nil
	}
	data, err := decodeBase64(b.base64)
	if err != nil {
		p.note("the data of the result's %s is not valid base64, so it was not saved", b.kind)
		return nil, nil
	}
	path, err := p.media.save(data, rawjson.Text(b.mimeType))
	if err != nil {
		return nil, api.Errorf(api.UnknownOutcome, "the server answered, but its %s could not be saved: %v", b.kind, err).
			WithHint("name a directory that can be written with --save-dir")
	}
	return &savedFile{Type: b.kind, MIMEType: b.mimeType, Path: path, Bytes: len(data), URI: b.uri}, nil
}
