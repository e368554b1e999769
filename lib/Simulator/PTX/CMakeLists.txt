target_sources(nvfp4_sim PRIVATE
  Assembler.cpp
  Lexer.cpp
  OperandParser.cpp
  Parser.cpp
  StatementDecoder.cpp
  Type.cpp
)
