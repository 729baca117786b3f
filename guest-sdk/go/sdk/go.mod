module ichido

go 1.24
