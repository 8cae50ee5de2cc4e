package object

// ChunkSize is where files are cut. A larger file's Ref names a chunk list.
const ChunkSize = 4 << 20

// Chunks says which objects a file's content is in.
type Chunks struct {
	// Whole is the SHA-256 of all of the content.
	Whole ID
	Parts []ID
}

// Encode returns the chunk list's object.
func (c Chunks) Encode() []byte {
	data := append([]byte{version, tagChunks}, c.Whole[:]...)
	for _, part := range c.Parts {
		data = append(data, part[:]...)
	}
	return data
}

// DecodeChunks parses the chunk list of a file of that size.
func DecodeChunks(data []byte, size int64) (Chunks, error) {
	f, err := body(data, tagChunks)
	if err != nil {
		return Chunks{}, err
	}
	c := Chunks{Whole: f.Hash()}
	for len(f.Rest) > 0 {
		c.Parts = append(c.Parts, f.Hash())
	}
	if !f.Done() || int64(len(c.Parts)) != (size-1)/ChunkSize+1 {
		return Chunks{}, malformed("chunk list")
	}
	return c, nil
}
